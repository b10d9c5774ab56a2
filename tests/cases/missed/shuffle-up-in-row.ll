; gfx942: One lane down within a row.
; never: ds_bpermute
define amdgpu_kernel void @f(ptr addrspace(1) %p) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %t
  %x = load i32, ptr addrspace(1) %q
  %l0 = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %l = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %l0)
  %in = and i32 %l, 15
  %c = icmp ugt i32 %in, 0
  %d = select i1 %c, i32 -1, i32 0
  %i = add i32 %l, %d
  %a = shl i32 %i, 2
  %y = call i32 @llvm.amdgcn.ds.bpermute(i32 %a, i32 %x)
  %s = add i32 %x, %y
  store i32 %s, ptr addrspace(1) %q
  ret void
}
