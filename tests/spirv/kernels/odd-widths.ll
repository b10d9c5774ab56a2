; Each kernel stores how far an operation at an odd width is from the same at 32 bits: zero.
target triple = "spirv64"

declare spir_func i64 @_Z13get_global_idj(i32)

define spir_kernel void @zero_add5(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr i32, ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %narrow = trunc i32 %x to i5
  %sum = add i5 %narrow, 3
  %found = zext i5 %sum to i32
  %wide = add i32 %x, 3
  %expected = and i32 %wide, 31
  %error = xor i32 %found, %expected
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %id
  store i32 %error, ptr addrspace(1) %to
  ret void
}

define spir_kernel void @zero_signed13(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr i32, ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %narrow = trunc i32 %x to i13
  %quotient = sdiv i13 %narrow, -7
  %shifted = ashr i13 %narrow, 2
  %is_negative = icmp slt i13 %narrow, 0
  %chosen = select i1 %is_negative, i13 %shifted, i13 %quotient
  %found = sext i13 %chosen to i32
  %high = shl i32 %x, 19
  %wide = ashr i32 %high, 19
  %wide_quotient = sdiv i32 %wide, -7
  %wide_shifted = ashr i32 %wide, 2
  %wide_is_negative = icmp slt i32 %wide, 0
  %expected = select i1 %wide_is_negative, i32 %wide_shifted, i32 %wide_quotient
  %error = xor i32 %found, %expected
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %id
  store i32 %error, ptr addrspace(1) %to
  ret void
}

; A loop, and conversions within one container.
define spir_kernel void @zero_loop7(ptr addrspace(1) %out, ptr addrspace(1) %in) {
entry:
  %id = call spir_func i64 @_Z13get_global_idj(i32 0)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i7 [ 1, %entry ], [ %sum, %loop ]
  %wide_total = phi i32 [ 1, %entry ], [ %wide_sum, %loop ]
  %from = getelementptr i32, ptr addrspace(1) %in, i64 %i
  %x = load i32, ptr addrspace(1) %from
  %seven = trunc i32 %x to i7
  %three = trunc i7 %seven to i3
  %term = sext i3 %three to i7
  %half = lshr i7 %total, 1
  %sum = sub i7 %half, %term
  %high = shl i32 %x, 29
  %wide_term = ashr i32 %high, 29
  %wide_half = lshr i32 %wide_total, 1
  %difference = sub i32 %wide_half, %wide_term
  %wide_sum = and i32 %difference, 127
  %next = add i64 %i, 1
  %is_done = icmp eq i64 %i, %id
  br i1 %is_done, label %done, label %loop
done:
  %found = zext i7 %sum to i32
  %error = xor i32 %found, %wide_sum
  %to = getelementptr i32, ptr addrspace(1) %out, i64 %id
  store i32 %error, ptr addrspace(1) %to
  ret void
}
