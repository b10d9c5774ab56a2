; gfx1100: A store takes its constant offset, though it shares an address with whole-quad code.
; never: s_mov_b32 s\d+, 0\n
define amdgpu_ps float @f(ptr addrspace(8) inreg %buffer, i32 inreg %index) {
  %x = call float @llvm.amdgcn.struct.ptr.buffer.load.f32(ptr addrspace(8) %buffer, i32 %index, i32 0, i32 0, i32 0)
  %y = fmul float %x, %x
  call void @llvm.amdgcn.struct.ptr.buffer.store.f32(float %y, ptr addrspace(8) %buffer, i32 %index, i32 0, i32 0, i32 0)
  %r = call float @llvm.amdgcn.softwqm.f32(float %y)
  ret float %r
}
