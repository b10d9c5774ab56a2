; gfx1201: So is one of doubles.
; never: v_max\S* v\S+, (v\S+), \1
define double @f(ptr addrspace(3) %p, i32 inreg %n, double %s) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %m = phi double [ 0xFFF0000000000000, %entry ], [ %k, %loop ]
  %q = getelementptr double, ptr addrspace(3) %p, i32 %i
  %v = load double, ptr addrspace(3) %q
  %w = fmul double %v, %s
  %k = call double @llvm.maxnum.f64(double %m, double %w)
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  ret double %k
}
