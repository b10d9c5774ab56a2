; gfx1100: A loop's exit ANDs its mask with $exec too, and must pass LLVM's verifier.
; must: s_setpc
target triple = "amdgcn-amd-amdhsa"
define void @f(i32 %a, i32 %b, ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %n, %j ]
  %c = icmp ugt i32 %i, %a
  %d = icmp ne i32 %i, %b
  br i1 %d, label %x, label %j
x:
  %s = select i1 %c, i32 1, i32 0
  br label %j
j:
  %v = phi i32 [ %s, %x ], [ 0, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %n = add i32 %i, 1
  %e = icmp ne i32 %v, 0
  br i1 %e, label %end, label %loop
end:
  ret void
}
