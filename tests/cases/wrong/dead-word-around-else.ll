; gfx1201: A zero fills a word that nothing reads, and is also live into an `else`. LLVM's verifier must accept what follows.
; must: s_cbranch_execn?z
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) noalias noundef readonly align 1 captures(none) %0, ptr addrspace(1) noundef writeonly align 1 captures(none) %1) #0 {
  %3 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %4 = zext nneg i32 %3 to i64
  %5 = getelementptr i32, ptr addrspace(1) %0, i64 %4
  %6 = getelementptr i8, ptr addrspace(1) %5, i64 -760
  %7 = load i32, ptr addrspace(1) %6, align 4
  %8 = getelementptr i8, ptr addrspace(1) %5, i64 -740
  %9 = load i32, ptr addrspace(1) %8, align 4
  %10 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -720
  %11 = load i32, ptr addrspace(1) %10, align 4
  %12 = getelementptr i64, ptr addrspace(1) %0, i64 %4
  %13 = getelementptr i8, ptr addrspace(1) %12, i64 -1360
  %14 = load double, ptr addrspace(1) %13, align 8
  %15 = fcmp uno double %14, 0.000000e+00
  %16 = select i1 %15, double 0x7FF8000000000000, double %14
  %17 = getelementptr i8, ptr addrspace(1) %12, i64 -1320
  %18 = load double, ptr addrspace(1) %17, align 8
  %19 = fcmp uno double %18, 0.000000e+00
  %20 = select i1 %19, double 0x7FF8000000000000, double %18
  %21 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -1240
  %22 = load double, ptr addrspace(1) %21, align 8
  %23 = fcmp uno double %22, 0.000000e+00
  %24 = getelementptr i16, ptr addrspace(1) %0, i64 %4
  %25 = getelementptr i8, ptr addrspace(1) %24, i64 -300
  %26 = load half, ptr addrspace(1) %25, align 2
  %27 = fcmp uno half %26, 0xH0000
  %28 = select i1 %27, half 0xH7E00, half %26
  %29 = insertelement <2 x half> poison, half %28, i64 0
  %30 = getelementptr i8, ptr addrspace(1) %24, i64 -146
  %31 = load half, ptr addrspace(1) %30, align 2
  %32 = fcmp uno half %31, 0xH0000
  %33 = select i1 %32, half 0xH7E00, half %31
  %34 = insertelement <2 x half> %29, half %33, i64 1
  %35 = getelementptr i8, ptr addrspace(1) %24, i64 -290
  %36 = load half, ptr addrspace(1) %35, align 2
  %37 = fcmp uno half %36, 0xH0000
  %38 = select i1 %37, half 0xH7E00, half %36
  %39 = insertelement <2 x half> poison, half %38, i64 0
  %40 = getelementptr i8, ptr addrspace(1) %24, i64 -136
  %41 = load half, ptr addrspace(1) %40, align 2
  %42 = fcmp uno half %41, 0xH0000
  %43 = select i1 %42, half 0xH7E00, half %41
  %44 = insertelement <2 x half> %39, half %43, i64 1
  %45 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -280
  %46 = load half, ptr addrspace(1) %45, align 8
  %47 = fcmp uno half %46, 0xH0000
  %48 = select i1 %47, half 0xH7E00, half %46
  %49 = insertelement <2 x half> poison, half %48, i64 0
  %50 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -126
  %51 = load half, ptr addrspace(1) %50, align 2
  %52 = fcmp uno half %51, 0xH0000
  %53 = select i1 %52, half 0xH7E00, half %51
  %54 = insertelement <2 x half> %49, half %53, i64 1
  %55 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -270
  %56 = load half, ptr addrspace(1) %55, align 2
  %57 = fcmp uno half %56, 0xH0000
  %58 = select i1 %57, half 0xH7E00, half %56
  %59 = insertelement <2 x half> poison, half %58, i64 0
  %60 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -116
  %61 = load half, ptr addrspace(1) %60, align 4
  %62 = fcmp uno half %61, 0xH0000
  %63 = select i1 %62, half 0xH7E00, half %61
  %64 = insertelement <2 x half> %59, half %63, i64 1
  %65 = getelementptr i8, ptr addrspace(1) %24, i64 -240
  %66 = load half, ptr addrspace(1) %65, align 2
  %67 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -230
  %68 = load half, ptr addrspace(1) %67, align 2
  %69 = fcmp uno half %68, 0xH0000
  %70 = select i1 %69, half 0xH7E00, half %68
  %71 = getelementptr i8, ptr addrspace(1) %5, i64 -420
  %72 = load i32, ptr addrspace(1) %71, align 4
  %73 = and i32 %72, 4
  %74 = icmp eq i32 %73, 0
  %75 = getelementptr i8, ptr addrspace(1) %5, i64 -400
  %76 = load i32, ptr addrspace(1) %75, align 4
  %77 = and i32 %76, 4
  %78 = icmp eq i32 %77, 0
  %79 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -380
  %80 = load i32, ptr addrspace(1) %79, align 4
  %81 = and i32 %80, 4
  %82 = icmp ne i32 %81, 0
  %83 = getelementptr inbounds i8, ptr addrspace(1) %0, i64 -360
  %84 = load i32, ptr addrspace(1) %83, align 8
  %85 = tail call <2 x half> @llvm.maxnum.v2f16(<2 x half> %44, <2 x half> zeroinitializer)
  %86 = tail call <2 x half> @llvm.minnum.v2f16(<2 x half> %85, <2 x half> splat (half 0xH3C00))
  %87 = fadd <2 x half> %86, <half 0xH4C00, half 0xH3C00>
  %88 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store <2 x half> %87, ptr addrspace(1) %88, align 8
  %89 = tail call i32 @llvm.amdgcn.mbcnt.lo(i32 1536, i32 0)
  %90 = sub i32 -30, %89
  %91 = tail call <2 x half> @llvm.fma.v2f16(<2 x half> %34, <2 x half> %44, <2 x half> <half 0xH4E20, half 0xHB800>)
  %92 = fadd <2 x half> %34, %44
  %93 = fmul <2 x half> %92, splat (half 0xH4400)
  %94 = select i1 %78, <2 x half> %91, <2 x half> %93
  %95 = extractelement <2 x half> %94, i64 0
  %96 = fcmp uno half %95, 0xH0000
  %97 = bitcast half %95 to i16
  %98 = zext i16 %97 to i32
  %99 = select i1 %96, i32 32256, i32 %98
  %100 = extractelement <2 x half> %94, i64 1
  %101 = fcmp uno half %100, 0xH0000
  %102 = bitcast half %100 to i16
  %103 = zext i16 %102 to i32
  %104 = shl nuw i32 %103, 16
  %105 = select i1 %101, i32 2113929216, i32 %104
  %106 = or disjoint i32 %105, %99
  %107 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store i32 %106, ptr addrspace(1) %107, align 8
  %108 = tail call <2 x half> @llvm.minnum.v2f16(<2 x half> %34, <2 x half> %54)
  %109 = tail call <2 x half> @llvm.fabs.v2f16(<2 x half> %44)
  %110 = tail call <2 x half> @llvm.fma.v2f16(<2 x half> %108, <2 x half> splat (half 0xH4400), <2 x half> %109)
  %111 = extractelement <2 x half> %110, i64 0
  %112 = fcmp uno half %111, 0xH0000
  %113 = bitcast half %111 to i16
  %114 = zext i16 %113 to i32
  %115 = select i1 %112, i32 32256, i32 %114
  %116 = extractelement <2 x half> %110, i64 1
  %117 = fcmp uno half %116, 0xH0000
  %118 = bitcast half %116 to i16
  %119 = zext i16 %118 to i32
  %120 = shl nuw i32 %119, 16
  %121 = select i1 %117, i32 2113929216, i32 %120
  %122 = or disjoint i32 %121, %115
  %123 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store i32 %122, ptr addrspace(1) %123, align 8
  %124 = tail call i32 @llvm.amdgcn.readfirstlane.i32(i32 %7)
  %125 = trunc i32 %124 to i8
  %126 = shl nuw nsw i32 %3, 7
  %127 = zext nneg i32 %126 to i64
  %128 = getelementptr inbounds nuw i8, ptr addrspace(1) %1, i64 %127
  %129 = tail call double @llvm.fabs.f64(double %22)
  %130 = select i1 %23, double 0x7FF8000000000000, double %129
  %131 = fcmp uno double %130, 0.000000e+00
  %132 = bitcast double %130 to i64
  %133 = select i1 %131, i64 9221120237041090560, i64 %132
  %134 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store i64 %133, ptr addrspace(1) %134, align 8
  %135 = tail call <2 x half> @llvm.fma.v2f16(<2 x half> %64, <2 x half> splat (half 0xH5BF8), <2 x half> <half 0xH4400, half 0xH3800>)
  %136 = fadd double %16, %20
  store i8 %125, ptr addrspace(1) %128, align 1
  %137 = extractelement <2 x half> %91, i64 0
  %138 = fcmp uno half %137, 0xH0000
  %139 = bitcast half %137 to i16
  %140 = zext i16 %139 to i32
  %141 = select i1 %138, i32 32256, i32 %140
  %142 = extractelement <2 x half> %91, i64 1
  %143 = fcmp uno half %142, 0xH0000
  %144 = bitcast half %142 to i16
  %145 = zext i16 %144 to i32
  %146 = shl nuw i32 %145, 16
  %147 = select i1 %143, i32 2113929216, i32 %146
  %148 = or disjoint i32 %147, %141
  %149 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store i32 %148, ptr addrspace(1) %149, align 8
  %150 = fcmp ugt half %66, 0xHC200
  br i1 %150, label %179, label %151
151:
  %152 = and i32 %89, 7
  switch i32 %152, label %163 [
    i32 2, label %153
    i32 4, label %166
  ]
153:
  %154 = extractelement <2 x half> %135, i64 1
  %155 = tail call half @llvm.maxnum.f16(half %154, half 0xHF753)
  %156 = tail call half @llvm.minnum.f16(half %155, half 0xH7753)
  %157 = fptosi half %156 to i32
  %158 = and i32 %157, 7
  %159 = icmp eq i32 %158, 0
  %160 = tail call half @llvm.fabs.f16(half %70)
  %161 = fcmp ugt half %160, 0xH4400
  %162 = zext nneg i32 %158 to i64
  br label %172
163:
  %164 = tail call i32 @llvm.amdgcn.readfirstlane.i32(i32 %7)
  %165 = trunc i32 %164 to i8
  store i8 %165, ptr addrspace(1) %128, align 1
  br label %172
166:
  %167 = extractelement <2 x half> %135, i64 1
  %168 = tail call half @llvm.maxnum.f16(half %167, half 0xHF753)
  %169 = tail call half @llvm.minnum.f16(half %168, half 0xH7753)
  %170 = fptosi half %169 to i32
  %171 = add i32 %11, %170
  br label %172
172:
  %173 = phi i32 [ %11, %163 ], [ %171, %166 ], [ %11, %153 ]
  %174 = phi i64 [ 0, %163 ], [ 0, %166 ], [ %162, %153 ]
  %175 = select i1 %74, i32 %173, i32 %7
  %176 = or i32 %175, %7
  %177 = trunc i32 %176 to i16
  %178 = getelementptr inbounds nuw i16, ptr addrspace(1) %128, i64 %174
  store i16 %177, ptr addrspace(1) %178, align 2
  ret void
179:
  %180 = select i1 %74, i32 %11, i32 %7
  %181 = or i32 %180, %7
  %182 = zext i32 %181 to i64
  store i64 %182, ptr addrspace(1) %128, align 8
  %183 = getelementptr inbounds nuw i64, ptr addrspace(1) null, i64 %4
  store i16 14336, ptr addrspace(1) %183, align 8
  %184 = tail call half @llvm.fabs.f16(half %70)
  %185 = fcmp ugt half %184, 0xH4400
  ret void
}
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1
declare <2 x half> @llvm.maxnum.v2f16(<2 x half>, <2 x half>) #2
declare <2 x half> @llvm.minnum.v2f16(<2 x half>, <2 x half>) #2
declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32) #3
declare <2 x half> @llvm.fma.v2f16(<2 x half>, <2 x half>, <2 x half>) #2
declare <2 x half> @llvm.fabs.v2f16(<2 x half>) #2
declare i32 @llvm.amdgcn.readfirstlane.i32(i32) #4
declare double @llvm.fabs.f64(double) #2
declare half @llvm.maxnum.f16(half, half) #2
declare half @llvm.minnum.f16(half, half) #2
declare half @llvm.fabs.f16(half) #2
attributes #0 = { convergent mustprogress nofree norecurse nounwind willreturn memory(argmem: readwrite, inaccessiblemem: readwrite) "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx1201" "target-features"="+16-bit-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-buffer-pk-add-bf16-inst,+atomic-ds-pk-add-16-insts,+atomic-fadd-rtn-insts,+atomic-flat-pk-add-16-insts,+atomic-fmin-fmax-global-f32,+atomic-global-pk-add-bf16-inst,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot10-insts,+dot11-insts,+dot12-insts,+dot7-insts,+dot8-insts,+dot9-insts,+dpp,+fp8-conversion-insts,+gfx10-3-insts,+gfx10-insts,+gfx11-insts,+gfx12-insts,+gfx8-insts,+gfx9-insts,+lerp-inst,+qsad-insts,+sad-insts,+wavefrontsize32,-real-true16" "uniform-work-group-size"="false" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { nocallback nocreateundeforpoison nofree nosync nounwind willreturn memory(none) }
attributes #4 = { convergent nocallback nocreateundeforpoison nofree nounwind willreturn memory(none) }
attributes #5 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
