; gfx942: Only the last two words are read from the LDS.
; never: ds_read_b128
; needs: -global-isel
define amdgpu_ps void @f(ptr addrspace(3) %p, ptr addrspace(3) %q) {
  %v = load <8 x half>, ptr addrspace(3) %p, align 16
  %m = fadd <8 x half> %v, splat (half 0xH4300)
  %s = shufflevector <8 x half> %m, <8 x half> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  store <4 x half> %s, ptr addrspace(3) %q
  ret void
}
