; gfx1100: LLVM splits a 64-bit DPP move, and would merge each half into a reversed subtraction.
; never: v_subrev\S*_dpp
define i64 @f(i64 %x, i64 %y) {
  %n = call i64 @llvm.amdgcn.update.dpp.i64(i64 0, i64 %x, i32 273, i32 15, i32 15, i1 true)
  %r = sub i64 %y, %n
  ret i64 %r
}
