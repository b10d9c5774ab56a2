; gfx942: An index is loaded a trip before its element, so the loop starts with loads in flight.
; must: (?s)global_load.*Inner Loop
define amdgpu_kernel void @f(ptr addrspace(1) noalias %indices, ptr addrspace(1) noalias %table, ptr addrspace(1) noalias %out, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %add, %loop ]
  %row = shl nuw nsw i32 %i, 10
  %at = or disjoint i32 %row, %t
  %p = getelementptr inbounds i32, ptr addrspace(1) %indices, i32 %at
  %index = load i32, ptr addrspace(1) %p
  %q = getelementptr inbounds float, ptr addrspace(1) %table, i32 %index
  %x = load float, ptr addrspace(1) %q
  %add = fadd float %sum, %x
  %j = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = getelementptr inbounds float, ptr addrspace(1) %out, i32 %t
  store float %add, ptr addrspace(1) %r
  ret void
}
