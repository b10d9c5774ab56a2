; gfx1100: A zero accumulator is inline. Any other stays in registers, since LLVM would encode it as a double.
; must: v_wmma_f32_16x16x16_f16 .*\], 0\n
; never: v_wmma_f32_16x16x16_f16 .*\], (1|0x)
define amdgpu_ps void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, <16 x half> %a, <16 x half> %b) {
  %r = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a, <16 x half> %b, <8 x float> zeroinitializer)
  store <8 x float> %r, ptr addrspace(1) %p
  %s = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a, <16 x half> %b, <8 x float> splat (float 1.0))
  store <8 x float> %s, ptr addrspace(1) %q
  ret void
}
