; gfx1100: One v_min3_f32 takes both.
; at most: 1
; needs: -global-isel
define amdgpu_ps float @f(float %a, float %b, float %c) {
  %x = call float @llvm.minnum.f32(float %a, float %b)
  %y = call float @llvm.minnum.f32(float %x, float %c)
  ret float %y
}
