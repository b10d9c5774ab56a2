; gfx942: A comparison after a divergent loop may not be replaced by one in it, whose mask lacks the lanes that left early (LLVM PR 195270).
; must: (?s)s_cbranch_execnz.*v_cmp_\w+_u32
define i64 @f(i32 %x, i32 %y, i32 %n, ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [%x, %entry], [%j, %loop]
  %j = mul i32 %i, %i
  store volatile i32 %j, ptr addrspace(1) %p
  %c = icmp ugt i32 %j, %n
  br i1 %c, label %exit, label %loop
exit:
  %f = call i32 @llvm.amdgcn.perm(i32 %n, i32 %n, i32 50462976)
  %o2 = icmp ugt i32 %j, %f
  %z = zext i1 %o2 to i32
  %g = freeze i32 %z
  %b = call i64 @llvm.amdgcn.icmp.i64.i32(i32 %g, i32 0, i32 33)
  ret i64 %b
}
