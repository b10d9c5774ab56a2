; gfx1201: s_load_u16 extends the half itself.
; at most: 2
define amdgpu_ps i32 @f(ptr addrspace(4) inreg %p) {
  %v = load i16, ptr addrspace(4) %p, align 4
  %r = zext i16 %v to i32
  ret i32 %r
}
