; gfx90a: Registers are plentiful, so the accumulator stays in VGPRs, with no copies round the product.
; never: v_accvgpr
define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %n, float %s) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %pa = getelementptr <4 x float>, ptr addrspace(1) %p, i32 %t
  %a = load <4 x half>, ptr addrspace(1) %pa
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %c = phi <4 x float> [ zeroinitializer, %entry ], [ %d, %loop ]
  %v = insertelement <4 x float> poison, float %s, i32 0
  %w = shufflevector <4 x float> %v, <4 x float> poison, <4 x i32> zeroinitializer
  %m = fmul <4 x float> %c, %w
  %d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, <4 x float> %m, i32 0, i32 0, i32 0)
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  store <4 x float> %d, ptr addrspace(1) %pa
  ret void
}
