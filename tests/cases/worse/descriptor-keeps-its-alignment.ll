; gfx1030: As a part of one wide load with its neighbours, the descriptor would have to be copied to aligned registers.
; never: s_mov_b32 s\d+, s\d+
define amdgpu_kernel void @k([3 x i32] %unused, i32 %at, ptr addrspace(8) %buffer, i32 %limit, i32 %value) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %index = call i32 @llvm.umin.i32(i32 %lane, i32 %limit)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %value, ptr addrspace(8) %buffer, i32 %index, i32 %at, i32 0)
  ret void
}
