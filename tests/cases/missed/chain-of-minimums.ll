; gfx1100: One select serves a chain of minimums.
; never: (?s)v_cndmask.*v_cndmask
define float @f(float %a, float %b, float %c, float %d) {
  %x = call float @llvm.minimum.f32(float %a, float %b)
  %y = call float @llvm.minimum.f32(float %x, float %c)
  %z = call float @llvm.minimum.f32(float %y, float %d)
  ret float %z
}
