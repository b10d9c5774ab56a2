; gfx942: The store of the last trip must be done before the barrier, even if nothing is in flight on the first (LLVM PR 220357).
; must: (?s)Inner Loop.*s_waitcnt lgkmcnt\(0\).*s_barrier
@lds = addrspace(3) global [1024 x i32] poison
define amdgpu_kernel void @k(i32 %n, i32 %pad, i32 %m, i32 %pad2) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %go = icmp sgt i32 %n, 0
  br i1 %go, label %pre, label %exit
pre:
  %u = xor i32 %t, 64
  %p = getelementptr i32, ptr addrspace(3) @lds, i32 %t
  %q = getelementptr i32, ptr addrspace(3) @lds, i32 %u
  br label %loop
loop:
  %i = phi i32 [0, %pre], [%j, %loop]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %o = shl i32 %i, 7
  %a = and i32 %o, 128
  %b = xor i32 %a, 128
  %qa = getelementptr i32, ptr addrspace(3) %q, i32 %a
  %pb = getelementptr i32, ptr addrspace(3) %p, i32 %b
  %v = load i32, ptr addrspace(3) %qa
  %w = add i32 %v, %i
  store i32 %w, ptr addrspace(3) %pb
  %j = add i32 %i, 1
  %c = icmp slt i32 %j, %n
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
