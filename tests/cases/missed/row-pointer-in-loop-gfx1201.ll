; gfx1201: The row steps in SGPRs, by a variable.
; never: (?s)Inner Loop.*\tv_\w+_[bui](24|32|64)(_e\d+)? .*s_cbranch
define amdgpu_kernel void @f(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n, i64 %step) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %t64 = zext i32 %t to i64
  br label %loop
loop:
  %row = phi ptr addrspace(1) [ %in, %entry ], [ %next, %loop ]
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %add, %loop ]
  %p = getelementptr inbounds float, ptr addrspace(1) %row, i64 %t64
  %x = load float, ptr addrspace(1) %p
  %add = fadd float %sum, %x
  %next = getelementptr inbounds i8, ptr addrspace(1) %row, i64 %step
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  %q = getelementptr inbounds float, ptr addrspace(1) %out, i64 %t64
  store float %add, ptr addrspace(1) %q
  ret void
}
