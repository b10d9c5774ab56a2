; gfx942: A median replaces each set of tests.
; never: v_cmp|cndmask
define amdgpu_ps float @f(<4 x float> %v) {
  %b = call <4 x i8> @llvm.fptosi.sat.v4i8.v4f32(<4 x float> %v)
  %r = bitcast <4 x i8> %b to float
  ret float %r
}
