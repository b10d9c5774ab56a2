; gfx1100: Only the first two words are loaded.
; never: global_load_b(96|128)
; needs: -global-isel
define amdgpu_ps void @f(ptr addrspace(1) %p, ptr addrspace(3) %q) {
  %v = load <8 x half>, ptr addrspace(1) %p, align 16
  %m = fadd <8 x half> %v, splat (half 0xH4300)
  %s = shufflevector <8 x half> %m, <8 x half> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  store <4 x half> %s, ptr addrspace(3) %q
  ret void
}
