; gfx1100: An unsigned byte is exact in bf16 too.
; never: v_cmp
; at most: 6
define amdgpu_ps float @f(i32 %a) {
  %lo = trunc i32 %a to i16
  %v = bitcast i16 %lo to <2 x i8>
  %r = uitofp <2 x i8> %v to <2 x bfloat>
  %f = bitcast <2 x bfloat> %r to float
  ret float %f
}
