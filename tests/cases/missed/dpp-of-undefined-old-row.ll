; gfx1030: An undefined old value lets a shift within the row merge into a product.
; never: v_mov_b32_dpp
define float @f(float %x) {
  %y = call float @llvm.amdgcn.update.dpp.f32(float poison, float %x, i32 273, i32 15, i32 15, i1 false)
  %r = fmul float %x, %y
  ret float %r
}
