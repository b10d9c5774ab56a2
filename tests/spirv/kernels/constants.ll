; Constants, globals and opaque types of every kind. Nothing runs these.
target triple = "spirv64"
%pair = type { i32, float }
%node = type { ptr addrspace(1), i32 }
@g = addrspace(1) global i32 5
@gp = addrspace(1) global ptr addrspace(1) @g
@gs = addrspace(1) constant %pair {i32 1, float 2.0}
@gn = addrspace(1) global %node {ptr addrspace(1) @g, i32 3}
@z = addrspace(1) constant [3 x i16] zeroinitializer
@str = addrspace(2) constant [3 x i8] c"ab\00"
declare spir_func void @use(ptr addrspace(4), %pair, <2 x i32>)
declare void @llvm.memcpy.p1.p1.i32(ptr addrspace(1), ptr addrspace(1), i32, i1)
declare spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0), target("spirv.Sampler"), <2 x i32>)
declare spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32)
declare spir_func target("spirv.Event") @ev(target("spirv.Event"))
define spir_kernel void @everything(ptr addrspace(1) %out, i32 %x, <2 x i32> %v, target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %im) {
entry:
  %z = add i32 %x, 3
  store i32 %z, ptr addrspace(1) %out
  %c = addrspacecast ptr addrspace(1) @g to ptr addrspace(4)
  %al = alloca [4 x i32]
  %f = bitcast i32 %x to float
  %w = bitcast <2 x i32> %v to i64
  %v2 = add <2 x i32> %v, <i32 1, i32 1>
  %v3 = mul <2 x i32> %v2, <i32 1, i32 9>
  %v4 = insertelement <2 x i32> zeroinitializer, i32 %x, i32 0
  %ins = insertvalue %pair undef, i32 %x, 0
  call spir_func void @use(ptr addrspace(4) %c, %pair {i32 1, float 2.0}, <2 x i32> %v3)
  call spir_func void @use(ptr addrspace(4) null, %pair {i32 1, float 2.0}, <2 x i32> <i32 1, i32 9>)
  call spir_func void @use(ptr addrspace(4) addrspacecast (ptr addrspace(1) @gs to ptr addrspace(4)), %pair zeroinitializer, <2 x i32> %v4)
  call void @llvm.memcpy.p1.p1.i32(ptr addrspace(1) %out, ptr addrspace(1) @z, i32 %x, i1 false)
  %s = call spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32 18)
  %px = call spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %im, target("spirv.Sampler") %s, <2 x i32> <i32 1, i32 9>)
  %e = call spir_func target("spirv.Event") @ev(target("spirv.Event") zeroinitializer)
  %p = load ptr addrspace(1), ptr addrspace(1) @gp
  store i64 %w, ptr addrspace(1) %p
  store float %f, ptr addrspace(1) %p
  %q = fadd float %f, 1.0, !spirv.Decorations !0
  store ptr addrspace(1) null, ptr addrspace(1) @gp
  ret void
}
!0 = !{!1, !2, !3}
!1 = !{i32 40, i32 3}
!2 = !{i32 39, i32 1}
!3 = !{i32 5635, !"a, note"}

define spir_func void @twins(i1 %which, ptr addrspace(1) %p, ptr addrspace(4) %q) {
entry:
  br i1 %which, label %left, label %"the right"
left:
  call spir_func void @use(ptr addrspace(4) %q, %pair {i32 7, float 0.5}, <2 x i32> <i32 4, i32 5>)
  br label %end
"the right":
  call spir_func void @use(ptr addrspace(4) null, %pair {i32 7, float 0.5}, <2 x i32> <i32 4, i32 5>)
  br label %end
end:
  %packed = alloca <{ i8, [5 x i16] }>
  %single = alloca <1 x float>
  %whole = load %node, ptr addrspace(1) %p
  store %node %whole, ptr addrspace(1) @gn
  %address = ptrtoint ptr %packed to i64
  store i64 %address, ptr addrspace(1) %p
  ret void
}
