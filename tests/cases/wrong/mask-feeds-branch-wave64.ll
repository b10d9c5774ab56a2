; gfx900: The same as mask-feeds-branch.ll, with 64 lanes.
; must: s_endpgm|s_setpc
target triple = "amdgcn-amd-amdhsa"
define void @f(i32 %a, i32 %b, ptr addrspace(1) %p) {
entry:
  %c = icmp ne i32 %a, 0
  %d = icmp ne i32 %b, 0
  %s = select i1 %c, i32 1, i32 0
  br i1 %d, label %x, label %j
x:
  br label %j
j:
  %v = phi i32 [ %s, %x ], [ 0, %entry ]
  %e = icmp ne i32 %v, 0
  br i1 %e, label %y, label %end
y:
  store i32 0, ptr addrspace(1) %p
  br label %end
end:
  ret void
}
