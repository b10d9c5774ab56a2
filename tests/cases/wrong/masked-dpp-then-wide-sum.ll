; gfx1201: Lanes of the banks that are left out need their carry too.
; never: _co_\S*_dpp
define i64 @f(i32 %x, i64 %y) {
  %n = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 %x, i32 320, i32 15, i32 1, i1 true)
  %w = zext i32 %n to i64
  %r = add i64 %w, %y
  ret i64 %r
}
