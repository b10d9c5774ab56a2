; gfx942: si-peephole-sdwa never ends if a v_add_co reads a byte and the one reader of its carry is a v_addc in another block.
; must: s_setpc
target triple = "amdgcn-amd-amdhsa"
define i32 @f(i32 %x, i32 %y, i32 %z, i32 inreg %k, ptr addrspace(1) %p) {
  %b = lshr i32 %x, 24
  %o = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %y, i32 %b)
  %s = extractvalue {i32, i1} %o, 0
  %c = extractvalue {i32, i1} %o, 1
  store volatile i32 %s, ptr addrspace(1) %p
  %u = icmp eq i32 %k, 0
  br i1 %u, label %t, label %e
t:
  %z1 = add i32 %z, 1
  %r = select i1 %c, i32 %z1, i32 %z
  store volatile i32 %r, ptr addrspace(1) %p
  br label %e
e:
  ret i32 0
}
