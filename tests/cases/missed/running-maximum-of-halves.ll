; gfx942: So is a running maximum of halves.
; never: v_(pk_)?max_f\d+\S* v\d+, (v\d+), \2\b
define half @f(ptr addrspace(3) %p, i32 inreg %n, half %s) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %m = phi half [ 0xHFC00, %entry ], [ %k, %loop ]
  %q = getelementptr half, ptr addrspace(3) %p, i32 %i
  %v = load half, ptr addrspace(3) %q
  %w = fmul half %v, %s
  %k = call half @llvm.maxnum.f16(half %m, half %w)
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %exit
exit:
  ret half %k
}
