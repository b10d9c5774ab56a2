; gfx1201: The two dot products accumulate in place and issue as one VOPD pair.
; must: v_dual_dot2acc_f32_f16 .* :: v_dual_dot2acc_f32_f16
define amdgpu_ps <2 x float> @f(float %s, float %t, <2 x half> %a, <2 x half> %b, <2 x half> %c, <2 x half> %d) {
  %x = call float @llvm.amdgcn.fdot2(<2 x half> %a, <2 x half> %c, float %s, i1 false)
  %y = call float @llvm.amdgcn.fdot2(<2 x half> %b, <2 x half> %d, float %t, i1 false)
  %v = insertelement <2 x float> poison, float %x, i32 0
  %w = insertelement <2 x float> %v, float %y, i32 1
  ret <2 x float> %w
}
