; gfx1100: Two halves are extended with one zero. The load of the second must not wait for the register of the first.
; needs: -mattr=+real-true16
; never: s_waitcnt vmcnt[\s\S]*global_load_d16
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %table) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %pa = getelementptr i16, ptr addrspace(1) %p, i32 %t
  %a = load i16, ptr addrspace(1) %pa
  %next = add i16 %a, 77
  %index = zext i16 %next to i32
  %pb = getelementptr i32, ptr addrspace(1) %table, i32 %index
  %b = load i32, ptr addrspace(1) %pb
  %pc = getelementptr i16, ptr addrspace(1) %pa, i32 1000
  %c = load i16, ptr addrspace(1) %pc
  %is = icmp sgt i16 %c, 5
  %wide = zext i16 %c to i32
  %mixed = xor i32 %b, %wide
  %result = select i1 %is, i32 %mixed, i32 %b
  %pd = getelementptr i32, ptr addrspace(1) %p, i32 %t
  store i32 %result, ptr addrspace(1) %pd
  ret void
}
