; gfx942: After a matrix instruction LLVM splits v_pk_fma_f32 in two. If it reads both words of one SGPR pair, each half reads two SGPRs, which gfx9 cannot (the splitting is PR 157968).
; never: v_fma_f32 v\d+, .*\bs(\d+)\b.*\bs(?!\1\b)\d+
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, <2 x i32> %k) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %g = getelementptr <2 x float>, ptr addrspace(1) %p, i32 %i
  %v = load <2 x float>, ptr addrspace(1) %g
  %e = extractelement <2 x float> %v, i32 0
  %ss = bitcast <2 x i32> %k to <2 x float>
  %f = call <2 x i32> @llvm.amdgcn.readfirstlane.v2i32(<2 x i32> %k)
  %h = bitcast <2 x i32> %f to <2 x float>
  %ts = shufflevector <2 x float> %h, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %m = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %e, float %e, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %v, <2 x float> %ss, <2 x float> %ts)
  store <2 x float> %r, ptr addrspace(1) %g
  store <2 x float> %v, ptr addrspace(1) %p
  store <4 x float> %m, ptr addrspace(1) %q
  ret void
}
