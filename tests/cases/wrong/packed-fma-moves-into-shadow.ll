; gfx942: As unpacked-fma-reads-two-sgprs.ll, but selection makes the v_pk_fma_f32. Stock is right only since its longer code keeps it too far from the matrix instruction (the splitting is PR 157968).
; never: v_fma_f32 v\d+, .*\bs(\d+)\b.*\bs(?!\1\b)\d+
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, <2 x float> %ss) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %g = getelementptr <2 x float>, ptr addrspace(1) %p, i32 %i
  %v = load <2 x float>, ptr addrspace(1) %g
  %e = extractelement <2 x float> %v, i32 0
  %ts = shufflevector <2 x float> %ss, <2 x float> poison, <2 x i32> <i32 1, i32 1>
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %m = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %e, float %e, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %a = insertelement <2 x float> %v, float 3.0, i32 1
  %d = fmul <2 x float> %a, %v
  store volatile <2 x float> %d, ptr addrspace(1) %q
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %v, <2 x float> %ss, <2 x float> %ts)
  store <2 x float> %r, ptr addrspace(1) %g
  store <2 x float> %v, ptr addrspace(1) %p
  store <4 x float> %m, ptr addrspace(1) %q
  ret void
}
