; gfx900: Nor does the count of a scalar mask.
; never: , 31\n
define amdgpu_ps i32 @f(i32 inreg %a, i32 inreg %w) {
  %k = and i32 %w, 31
  %o = shl i32 -1, %k
  %m = xor i32 %o, -1
  %r = and i32 %a, %m
  %f = bitcast i32 %r to float
  ret i32 %r
}
