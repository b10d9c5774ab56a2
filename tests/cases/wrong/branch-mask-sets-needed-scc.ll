; gfx942: LLVM erases an s_and of a comparison with exec within three instructions of a branch on VCC, though the select reads its SCC (LLVM PR 215829). Stock has four between them.
; never: v_cmp.*\n(\tv_.*\n)*\ts_cselect
; must: s_cselect
target triple = "amdgcn-amd-amdhsa"
define void @f(i64 inreg %x, i64 inreg %y, i32 inreg %a, i32 inreg %b) {
  %c = icmp slt i64 %x, %y
  %s = select i1 %c, i32 %a, i32 %b
  %h = sub i32 %s, %b
  %g = icmp uge i32 %s, %b
  %u = select i1 %g, i32 %h, i32 %s
  br i1 %c, label %e, label %t
t:
  call void asm sideeffect "; first $0", "s"(i32 %u)
  br label %e
e:
  call void asm sideeffect "; second $0", "s"(i32 %u)
  ret void
}
