; gfx1100: A minimum with 65535 replaces the tests.
; never: v_cmp|cndmask
define amdgpu_ps float @f(<2 x float> %v) {
  %b = call <2 x i16> @llvm.fptoui.sat.v2i16.v2f32(<2 x float> %v)
  %r = bitcast <2 x i16> %b to float
  ret float %r
}
