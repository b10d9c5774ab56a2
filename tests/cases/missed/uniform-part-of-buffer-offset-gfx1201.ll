; gfx1201: The uniform part goes in soffset.
; never: (?s)Inner Loop.*\tv_\w+_[bui](24|32|64)(_e\d+)? .*s_cbranch
define amdgpu_ps float @f(ptr addrspace(1) inreg %p, i32 inreg %n, i32 %x, i32 %y) {
entry:
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %p, i16 0, i64 2147483646, i32 159744)
  %a = and i32 %x, 4092
  %b = and i32 %y, 4092
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %s1, %loop ]
  %k = and i32 %i, 1023
  %u = shl nuw nsw i32 %k, 12
  %oa = add nuw nsw i32 %u, %a
  %ob = add nuw nsw i32 %u, %b
  %va = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %r, i32 %oa, i32 0, i32 0)
  %vb = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %r, i32 %ob, i32 0, i32 0)
  %s1 = call float @llvm.fma.f32(float %va, float %vb, float %sum)
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  ret float %s1
}
