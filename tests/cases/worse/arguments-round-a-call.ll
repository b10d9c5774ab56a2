; gfx900: One wide load of arguments that lie far apart would be saved whole round the call.
; never: v_writelane
target triple = "amdgcn-amd-amdhsa"

declare float @shape(float)

define amdgpu_kernel void @k(ptr addrspace(1) %out, [5 x i32] %gap, float %x, [6 x i32] %gap2, float %y) {
  %s = call float @shape(float %x)
  %r = fsub float %s, %y
  store float %r, ptr addrspace(1) %out
  ret void
}
