; gfx1100: A half of a pair has no clamp.
; must: v_dot2_f32_bf16 .* clamp
; never: v_dual
define amdgpu_ps <2 x float> @f(float %s, float %t, <2 x bfloat> %a, <2 x bfloat> %b, <2 x bfloat> %c, <2 x bfloat> %d) {
  %x = call float @llvm.amdgcn.fdot2.f32.bf16(<2 x bfloat> %a, <2 x bfloat> %c, float %s, i1 false)
  %y = call float @llvm.amdgcn.fdot2.f32.bf16(<2 x bfloat> %b, <2 x bfloat> %d, float %t, i1 true)
  %v = insertelement <2 x float> poison, float %x, i32 0
  %w = insertelement <2 x float> %v, float %y, i32 1
  ret <2 x float> %w
}
