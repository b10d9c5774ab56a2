; gfx942: A bit count has only a long encoding, and so no DPP form, though LLVM's tables list one.
; must: v_mov_b32_dpp
; must: v_bcnt_u32_b32 v
define amdgpu_ps float @f(i32 %x, i32 %y) {
  %m = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %c = call i32 @llvm.ctpop.i32(i32 %m)
  %s = add i32 %c, %y
  %r = bitcast i32 %s to float
  ret float %r
}
