; gfx1100: An undefined old value lets the move merge into an AND.
; never: v_mov_b32_dpp
define i32 @f(i32 %x) {
  %y = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %x, i32 78, i32 15, i32 15, i1 false)
  %r = and i32 %x, %y
  ret i32 %r
}
