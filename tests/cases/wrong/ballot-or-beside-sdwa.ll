; gfx1030: si-peephole-sdwa crashes on a v_or of two SDWA results if one is a comparison's (LLVM PR 217084). In stock the minimum stands between the sum and the v_or.
; must: v_or_b32
target triple = "amdgcn-amd-amdhsa"
define i32 @f(i32 %x, i32 %y, i32 %z, i32 %w) {
  %b = lshr i32 %x, 24
  %c = icmp ult i32 %b, %y
  %m = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  %k = ashr i32 %z, 24
  %j = ashr i32 %w, 24
  %u = add i32 %k, %j
  %g = call i32 @llvm.smin.i32(i32 %u, i32 1000)
  %r = or i32 %m, %g
  ret i32 %r
}
