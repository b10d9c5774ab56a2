; As LLVM 23 spells a triple, the mode of denormals and a number.
target triple = "amdgpu9.42-amd-amdhsa"

@table = internal addrspace(4) constant [4 x float] [float 1.0, float 2.0, float 3.0, float 5.0]
@counter = addrspace(1) global i32 0
@pointer = protected addrspace(1) global ptr addrspace(1) @counter

define amdgpu_kernel void @scale(ptr addrspace(1) %p) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %i = and i32 %t, 3
  %at = getelementptr float, ptr addrspace(4) @table, i32 %i
  %x = load float, ptr addrspace(4) %at
  %y = fmul nsz float %x, %x
  %z = fmul nsz float %y, f0x40000000
  store float %z, ptr addrspace(1) %p
  store i32 %t, ptr addrspace(1) @counter
  ret void
}

attributes #0 = { denormal_fpenv(preservesign) "amdgpu-ieee"="false" "target-cpu"="gfx942" }
