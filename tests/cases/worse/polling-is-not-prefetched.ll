; gfx1030: The loop waits for a pointer to change. Its load has nothing to hide behind, and needs no copy before the loop.
; never: (?s)buffer_load.*buffer_load
define amdgpu_kernel void @k(ptr addrspace(8) %mailbox) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %poll
poll:
  %ticket = call ptr @llvm.amdgcn.raw.ptr.atomic.buffer.load.p0(ptr addrspace(8) %mailbox, i32 16, i32 0, i32 1)
  %turn = load i32, ptr %ticket
  %waits = icmp ult i32 %turn, %lane
  br i1 %waits, label %poll, label %done
done:
  ret void
}
