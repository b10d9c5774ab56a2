; gfx1100: One address serves all four reads.
; never: (?s)v_xor.*v_xor
define amdgpu_ps <4 x float> @f(i32 %lane, i32 %key) {
  %l = and i32 %lane, 252
  %k = and i32 %key, 112
  %a0 = xor i32 %l, %k
  %l1 = or disjoint i32 %l, 2048
  %a1 = xor i32 %l1, %k
  %l2 = or disjoint i32 %l, 4096
  %a2 = xor i32 %l2, %k
  %l3 = or disjoint i32 %l, 6144
  %a3 = xor i32 %l3, %k
  %p0 = inttoptr i32 %a0 to ptr addrspace(3)
  %p1 = inttoptr i32 %a1 to ptr addrspace(3)
  %p2 = inttoptr i32 %a2 to ptr addrspace(3)
  %p3 = inttoptr i32 %a3 to ptr addrspace(3)
  %x0 = load float, ptr addrspace(3) %p0
  %x1 = load float, ptr addrspace(3) %p1
  %x2 = load float, ptr addrspace(3) %p2
  %x3 = load float, ptr addrspace(3) %p3
  %v0 = insertelement <4 x float> poison, float %x0, i32 0
  %v1 = insertelement <4 x float> %v0, float %x1, i32 1
  %v2 = insertelement <4 x float> %v1, float %x2, i32 2
  %v3 = insertelement <4 x float> %v2, float %x3, i32 3
  ret <4 x float> %v3
}
