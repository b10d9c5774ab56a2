; gfx1100: No loop over lanes in wave32.
; never: s_cbranch|saveexec
define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %out, float %scale) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %n = fptoui float %scale to i32
  %n64 = zext i32 %n to i64
  %base = getelementptr i8, ptr addrspace(1) %p, i64 %n64
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %base, i16 0, i64 65536, i32 159744)
  %o = shl i32 %t, 2
  %v = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %r, i32 %o, i32 0, i32 0)
  %q = getelementptr float, ptr addrspace(1) %out, i32 %t
  store float %v, ptr addrspace(1) %q
  ret void
}
