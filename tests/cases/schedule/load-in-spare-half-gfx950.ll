; gfx950: The late load is not given the spare half of a pair that the sum names, which would then wait for it.
; must: v_pk_add_f32 .* op_sel_hi:\[1,0\]
; must: (?s)global_load_ushort.*v_pk_add_f32.*s_waitcnt vmcnt\(0\).*global_store_short
; never: (?s)global_load_ushort.*s_waitcnt vmcnt\(0\).*v_pk_add_f32
define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <2 x float>, ptr addrspace(1) %p, i32 %t
  br label %loop
loop:
  %i = phi i32 [ %t, %entry ], [ %next, %loop ]
  %x = load volatile float, ptr addrspace(1) %at
  %s = call float @llvm.floor.f32(float %x)
  %w = load volatile <2 x float>, ptr addrspace(1) %at
  %one = insertelement <2 x float> poison, float %s, i32 0
  %both = shufflevector <2 x float> %one, <2 x float> poison, <2 x i32> zeroinitializer
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %late = load i16, ptr addrspace(1) %at
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %sum = fadd <2 x float> %w, %both
  call void @llvm.amdgcn.sched.barrier(i32 0)
  store volatile i16 %late, ptr addrspace(1) %at
  store volatile <2 x float> %sum, ptr addrspace(1) %at
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
