; gfx1100: The first lane of each row has no partner, and needs its borrow too.
; never: _co_\S*_dpp
define i64 @f(i32 %x, i64 %y) {
  %n = call i32 @llvm.amdgcn.update.dpp.i32(i32 1, i32 %x, i32 273, i32 15, i32 15, i1 false)
  %w = zext i32 %n to i64
  %r = sub i64 %w, %y
  ret i64 %r
}
