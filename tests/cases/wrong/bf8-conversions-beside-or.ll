; gfx950: The same for bf8.
; must: v_cvt_f32_bf8
define i32 @or(i32 %x, i32 %y, i32 %n) { %f = call float @llvm.amdgcn.cvt.f32.bf8(i32 %x, i32 1)
 %g = call float @llvm.amdgcn.cvt.f32.bf8(i32 %y, i32 2)
 %i = bitcast float %f to i32
 %j = bitcast float %g to i32
 %c = icmp ult i32 %x, %n
 %a = select i1 %c, i32 %i, i32 0
 %b = select i1 %c, i32 %j, i32 0
 %r = or i32 %a, %b
 ret i32 %r }
