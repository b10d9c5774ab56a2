; gfx1201: Both words are one store.
; must: buffer_store_b64
; never: buffer_store_b32
define amdgpu_ps void @f(ptr addrspace(1) inreg %base, i32 %x, i32 %n, float %a, float %b) {
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %base, i16 0, i64 65536, i32 822243328)
  %o = and i32 %x, 65528
  %ok = icmp ult i32 %x, %n
  %p = select i1 %ok, i32 %o, i32 -2147483648
  %o4 = or disjoint i32 %o, 4
  %q = select i1 %ok, i32 %o4, i32 -2147483648
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %a, ptr addrspace(8) %r, i32 %p, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %b, ptr addrspace(8) %r, i32 %q, i32 0, i32 0)
  ret void
}
