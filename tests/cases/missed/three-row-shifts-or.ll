; gfx1100: Each OR takes its own DPP operand.
; never: v_mov_b32_dpp
define i32 @f(i32 %x) {
  %a = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %b = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 274, i32 15, i32 15, i1 true)
  %c = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 275, i32 15, i32 15, i1 true)
  %s = or i32 %a, %x
  %t = or i32 %b, %s
  %u = or i32 %c, %t
  ret i32 %u
}
