; ModuleID = 'quantized.cl'
source_filename = "quantized.cl"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

; Function Attrs: convergent nofree norecurse nounwind memory(argmem: readwrite)
define protected amdgpu_kernel void @multiply(ptr addrspace(1) noundef readonly align 4 captures(none) %0, ptr addrspace(1) noundef readonly align 4 captures(none) %1, ptr addrspace(1) noundef readonly align 8 captures(none) %2, ptr addrspace(1) noundef writeonly align 4 captures(none) %3) local_unnamed_addr #0 !kernel_arg_addr_space !9 !kernel_arg_access_qual !10 !kernel_arg_type !11 !kernel_arg_base_type !12 !kernel_arg_type_qual !13 !reqd_work_group_size !14 {
  %5 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %6 = tail call i32 @llvm.amdgcn.workgroup.id.x()
  %7 = icmp samesign ult i32 %5, 512
  br i1 %7, label %8, label %10

8:                                                ; preds = %4
  %9 = shl nsw i32 %6, 9
  br label %37

10:                                               ; preds = %37, %4
  %11 = phi float [ 0.000000e+00, %4 ], [ %65, %37 ]
  %12 = shl nuw nsw i32 %5, 2
  %13 = xor i32 %12, 64
  %14 = bitcast float %11 to i32
  %15 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %13, i32 %14)
  %16 = bitcast i32 %15 to float
  %17 = fadd float %11, %16
  %18 = xor i32 %12, 32
  %19 = bitcast float %17 to i32
  %20 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %18, i32 %19)
  %21 = bitcast i32 %20 to float
  %22 = fadd float %17, %21
  %23 = xor i32 %12, 16
  %24 = bitcast float %22 to i32
  %25 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %23, i32 %24)
  %26 = bitcast i32 %25 to float
  %27 = fadd float %22, %26
  %28 = xor i32 %12, 8
  %29 = bitcast float %27 to i32
  %30 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %28, i32 %29)
  %31 = bitcast i32 %30 to float
  %32 = fadd float %27, %31
  %33 = xor i32 %12, 4
  %34 = bitcast float %32 to i32
  %35 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %33, i32 %34)
  %36 = icmp eq i32 %5, 0
  br i1 %36, label %68, label %73

37:                                               ; preds = %8, %37
  %38 = phi float [ 0.000000e+00, %8 ], [ %65, %37 ]
  %39 = phi i32 [ %5, %8 ], [ %66, %37 ]
  %40 = add nuw nsw i32 %39, %9
  %41 = sext i32 %40 to i64
  %42 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %41
  %43 = load i32, ptr addrspace(1) %42, align 4, !tbaa !5, !amdgpu.noclobber !15
  %44 = and i32 %43, 252645135
  %45 = bitcast i32 %44 to <4 x i8>
  %46 = add <4 x i8> %45, splat (i8 -8)
  %47 = bitcast <4 x i8> %46 to i32
  %48 = zext nneg i32 %39 to i64
  %49 = getelementptr inbounds nuw <2 x i32>, ptr addrspace(1) %2, i64 %48
  %50 = load <2 x i32>, ptr addrspace(1) %49, align 8
  %51 = extractelement <2 x i32> %50, i64 0
  %52 = tail call noundef i32 @llvm.amdgcn.sudot4(i1 true, i32 %47, i1 true, i32 %51, i32 0, i1 false)
  %53 = sdiv i32 %40, 4
  %54 = sext i32 %53 to i64
  %55 = getelementptr inbounds float, ptr addrspace(1) %1, i64 %54
  %56 = load float, ptr addrspace(1) %55, align 4, !tbaa !16, !amdgpu.noclobber !15
  %57 = lshr i32 %43, 4
  %58 = and i32 %57, 252645135
  %59 = bitcast i32 %58 to <4 x i8>
  %60 = add <4 x i8> %59, splat (i8 -8)
  %61 = bitcast <4 x i8> %60 to i32
  %62 = extractelement <2 x i32> %50, i64 1
  %63 = tail call noundef i32 @llvm.amdgcn.sudot4(i1 true, i32 %61, i1 true, i32 %62, i32 %52, i1 false)
  %64 = sitofp i32 %63 to float
  %65 = tail call float @llvm.fmuladd.f32(float %56, float %64, float %38)
  %66 = add nuw nsw i32 %39, 32
  %67 = icmp samesign ult i32 %39, 480
  br i1 %67, label %37, label %10, !llvm.loop !18

68:                                               ; preds = %10
  %69 = sext i32 %6 to i64
  %70 = getelementptr inbounds float, ptr addrspace(1) %3, i64 %69
  %71 = bitcast i32 %35 to float
  %72 = fadd float %32, %71
  store float %72, ptr addrspace(1) %70, align 4, !tbaa !16
  br label %73

73:                                               ; preds = %10, %68
  ret void
}

; Function Attrs: alwaysinline convergent nofree norecurse nounwind memory(argmem: readwrite)
define protected void @__clang_ocl_kern_imp_multiply(ptr addrspace(1) noundef readonly align 4 captures(none) %0, ptr addrspace(1) noundef readonly align 4 captures(none) %1, ptr addrspace(1) noundef readonly align 8 captures(none) %2, ptr addrspace(1) noundef writeonly align 4 captures(none) %3) local_unnamed_addr #1 !kernel_arg_addr_space !9 !kernel_arg_access_qual !10 !kernel_arg_type !11 !kernel_arg_base_type !12 !kernel_arg_type_qual !13 !reqd_work_group_size !14 {
  %5 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %6 = tail call i32 @llvm.amdgcn.workgroup.id.x()
  %7 = icmp samesign ult i32 %5, 512
  br i1 %7, label %8, label %10

8:                                                ; preds = %4
  %9 = shl nsw i32 %6, 9
  br label %37

10:                                               ; preds = %37, %4
  %11 = phi float [ 0.000000e+00, %4 ], [ %65, %37 ]
  %12 = shl nuw nsw i32 %5, 2
  %13 = xor i32 %12, 64
  %14 = bitcast float %11 to i32
  %15 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %13, i32 %14)
  %16 = bitcast i32 %15 to float
  %17 = fadd float %11, %16
  %18 = xor i32 %12, 32
  %19 = bitcast float %17 to i32
  %20 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %18, i32 %19)
  %21 = bitcast i32 %20 to float
  %22 = fadd float %17, %21
  %23 = xor i32 %12, 16
  %24 = bitcast float %22 to i32
  %25 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %23, i32 %24)
  %26 = bitcast i32 %25 to float
  %27 = fadd float %22, %26
  %28 = xor i32 %12, 8
  %29 = bitcast float %27 to i32
  %30 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %28, i32 %29)
  %31 = bitcast i32 %30 to float
  %32 = fadd float %27, %31
  %33 = xor i32 %12, 4
  %34 = bitcast float %32 to i32
  %35 = tail call i32 @llvm.amdgcn.ds.bpermute(i32 %33, i32 %34)
  %36 = icmp eq i32 %5, 0
  br i1 %36, label %68, label %73

37:                                               ; preds = %8, %37
  %38 = phi float [ 0.000000e+00, %8 ], [ %65, %37 ]
  %39 = phi i32 [ %5, %8 ], [ %66, %37 ]
  %40 = add nuw nsw i32 %39, %9
  %41 = sext i32 %40 to i64
  %42 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %41
  %43 = load i32, ptr addrspace(1) %42, align 4, !tbaa !5
  %44 = and i32 %43, 252645135
  %45 = bitcast i32 %44 to <4 x i8>
  %46 = add <4 x i8> %45, splat (i8 -8)
  %47 = bitcast <4 x i8> %46 to i32
  %48 = zext nneg i32 %39 to i64
  %49 = getelementptr inbounds nuw <2 x i32>, ptr addrspace(1) %2, i64 %48
  %50 = load <2 x i32>, ptr addrspace(1) %49, align 8
  %51 = extractelement <2 x i32> %50, i64 0
  %52 = tail call noundef i32 @llvm.amdgcn.sudot4(i1 true, i32 %47, i1 true, i32 %51, i32 0, i1 false)
  %53 = sdiv i32 %40, 4
  %54 = sext i32 %53 to i64
  %55 = getelementptr inbounds float, ptr addrspace(1) %1, i64 %54
  %56 = load float, ptr addrspace(1) %55, align 4, !tbaa !16
  %57 = lshr i32 %43, 4
  %58 = and i32 %57, 252645135
  %59 = bitcast i32 %58 to <4 x i8>
  %60 = add <4 x i8> %59, splat (i8 -8)
  %61 = bitcast <4 x i8> %60 to i32
  %62 = extractelement <2 x i32> %50, i64 1
  %63 = tail call noundef i32 @llvm.amdgcn.sudot4(i1 true, i32 %61, i1 true, i32 %62, i32 %52, i1 false)
  %64 = sitofp i32 %63 to float
  %65 = tail call float @llvm.fmuladd.f32(float %56, float %64, float %38)
  %66 = add nuw nsw i32 %39, 32
  %67 = icmp samesign ult i32 %39, 480
  br i1 %67, label %37, label %10, !llvm.loop !18

68:                                               ; preds = %10
  %69 = sext i32 %6 to i64
  %70 = getelementptr inbounds float, ptr addrspace(1) %3, i64 %69
  %71 = bitcast i32 %35 to float
  %72 = fadd float %32, %71
  store float %72, ptr addrspace(1) %70, align 4, !tbaa !16
  br label %73

73:                                               ; preds = %68, %10
  ret void
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #2

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #3

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.amdgcn.sudot4(i1 immarg, i32, i1 immarg, i32, i32, i1 immarg) #3

; Function Attrs: convergent mustprogress nocallback nofree nounwind willreturn memory(none)
declare i32 @llvm.amdgcn.ds.bpermute(i32, i32) #4

attributes #0 = { convergent nofree norecurse nounwind memory(argmem: readwrite) "amdgpu-flat-work-group-size"="32,32" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+atomic-fmin-fmax-global-f32,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot10-insts,+dot12-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+sad-insts,+wavefrontsize32" "uniform-work-group-size"="true" }
attributes #1 = { alwaysinline convergent nofree norecurse nounwind memory(argmem: readwrite) "amdgpu-flat-work-group-size"="32,32" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1100" "target-features"="+16-bit-insts,+atomic-fadd-rtn-insts,+atomic-fmin-fmax-global-f32,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot10-insts,+dot12-insts,+dot5-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+sad-insts,+wavefrontsize32" "uniform-work-group-size"="false" }
attributes #2 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { convergent mustprogress nocallback nofree nounwind willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2}
!opencl.ocl.version = !{!3}
!llvm.ident = !{!4}
!llvm.errno.tbaa = !{!5}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 1, i32 2}
!4 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!5 = !{!6, !6, i64 0}
!6 = !{!"int", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C/C++ TBAA"}
!9 = !{i32 1, i32 1, i32 1, i32 1}
!10 = !{!"none", !"none", !"none", !"none"}
!11 = !{!"uint*", !"float*", !"uint2*", !"float*"}
!12 = !{!"uint*", !"float*", !"uint __attribute__((ext_vector_type(2)))*", !"float*"}
!13 = !{!"const", !"const", !"const", !""}
!14 = !{i32 32, i32 1, i32 1}
!15 = !{}
!16 = !{!17, !17, i64 0}
!17 = !{!"float", !7, i64 0}
!18 = distinct !{!18, !19}
!19 = !{!"llvm.loop.unroll.disable"}
