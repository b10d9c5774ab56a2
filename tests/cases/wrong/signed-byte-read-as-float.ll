; gfx942: The factor is a byte with its sign extended. SDWA takes the v_bfe_i32 into a float source, where LLVM drops the extension (PR 140760 mended only v_cndmask).
; never: v_mul_f32_sdwa (?!.*sext)
target triple = "amdgcn-amd-amdhsa"
define float @f(i32 %x, float %y) {
  %s = lshr i32 %x, 4
  %n = call i32 @llvm.amdgcn.sbfe.i32(i32 %s, i32 4, i32 8)
  %f = bitcast i32 %n to float
  %r = fmul float %f, %y
  ret float %r
}
