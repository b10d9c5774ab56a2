target triple = "amdgcn-amd-amdhsa"
define i32 @first(i32 %x, ptr addrspace(1) %p) {
  %slot = getelementptr i32, ptr addrspace(1) %p, i32 %x
  %a = load i32, ptr addrspace(1) %slot
  %b = xor i32 %a, 7
  ret i32 %b
}
define i32 @second(i32 %x) {
  %a = add i32 %x, 7
  ret i32 %a
}
