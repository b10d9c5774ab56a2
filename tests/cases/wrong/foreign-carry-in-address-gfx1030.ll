; gfx1030: The first address's high half takes the carry of another comparison, so the two loads share no base.
; never: offset:-2048
define i32 @f(i32 %lo, i32 %hi, i32 %x, ptr addrspace(1) %o) {
 %r = call {i32,i1} @llvm.uadd.with.overflow.i32(i32 %lo, i32 18432)
 %l = extractvalue {i32,i1} %r, 0
 %v = extractvalue {i32,i1} %r, 1
 %c = icmp ult i32 %x, %lo
 %h1 = add i32 %hi, 1
 %h = select i1 %c, i32 %h1, i32 %hi
 %a0 = insertelement <2 x i32> poison, i32 %l, i32 0
 %a1 = insertelement <2 x i32> %a0, i32 %h, i32 1
 %a = bitcast <2 x i32> %a1 to i64
 %p = inttoptr i64 %a to ptr addrspace(1)
 %u = load volatile i32, ptr addrspace(1) %p
 %b0 = insertelement <2 x i32> poison, i32 %lo, i32 0
 %b1 = insertelement <2 x i32> %b0, i32 %hi, i32 1
 %b = bitcast <2 x i32> %b1 to i64
 %b2 = add i64 %b, 20480
 %q = inttoptr i64 %b2 to ptr addrspace(1)
 %w = load volatile i32, ptr addrspace(1) %q
 %s = select i1 %v, i32 %u, i32 %w
 ret i32 %s }
