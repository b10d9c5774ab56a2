; gfx1201: The width needs no mask.
; at most: 1
define amdgpu_ps float @f(i32 %a, i32 %w) {
  %k = and i32 %w, 31
  %o = shl i32 -1, %k
  %m = xor i32 %o, -1
  %r = and i32 %a, %m
  %f = bitcast i32 %r to float
  ret float %f
}
