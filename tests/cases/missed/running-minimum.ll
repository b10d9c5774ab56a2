; gfx1100: A running minimum is quiet already.
; never: v_(pk_)?max_f\d+\S* v\d+, (v\d+), \2\b
define float @f(ptr addrspace(3) %p, i32 inreg %n, float %s) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %m = phi float [ 0x7FF0000000000000, %entry ], [ %k, %loop ]
  %q = getelementptr float, ptr addrspace(3) %p, i32 %i
  %v = load float, ptr addrspace(3) %q
  %w = fmul float %v, %s
  %k = call float @llvm.minnum.f32(float %m, float %w)
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  ret float %k
}
