; gfx942: A buffer store of four words with a register as soffset needs wait states before its data is overwritten (LLVM PR 197267).
; never: buffer_store_dwordx4[^\n]*\n(\s*;[^\n]*\n)*\s*v_add
define amdgpu_ps void @k(ptr addrspace(8) inreg %o, i32 inreg %s, <4 x i32> %v, i32 %a, i32 %x, i32 %y) {
 call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> %v, ptr addrspace(8) %o, i32 %a, i32 %s, i32 0)
 call void @llvm.amdgcn.sched.barrier(i32 0)
 %f = call i32 @llvm.amdgcn.perm(i32 %x, i32 %x, i32 50462976)
 %m = add i32 %f, %y
 %w = insertelement <4 x i32> %v, i32 %m, i32 1
 call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> %w, ptr addrspace(8) %o, i32 %y, i32 %s, i32 0)
 ret void }
