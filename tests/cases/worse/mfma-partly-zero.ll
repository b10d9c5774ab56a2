; gfx942: The zeros of an accumulator are made in AGPRs, though one of its words is not a constant.
; never: v_(pk_)?mov_b(32|64)\w* v
define amdgpu_ps float @f(float %a, float %b, float %c) {
  %acc = insertelement <4 x float> zeroinitializer, float %c, i32 2
  %all = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %b, <4 x float> %acc, i32 0, i32 0, i32 0)
  %r = extractelement <4 x float> %all, i32 1
  ret float %r
}
