; gfx942: $exec cannot stand for a VGPR pair either, as a local store's data.
; must: ds_write_b64 v\d+, v\[
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(3) %p) {
  %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bit = and i32 %lane, 128
  %low = icmp eq i32 %bit, 0
  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %low)
  store i64 %mask, ptr addrspace(3) %p
  ret void
}
