#!/bin/sh
# The plugin's check agrees on a kernel whose arguments we load with one instruction.
printf '%s\n' 'define amdgpu_kernel void @f(ptr addrspace(1) inreg %from, ptr addrspace(1) inreg %to, i32 inreg %at) {
  %p = getelementptr i32, ptr addrspace(1) %from, i32 %at
  %x = load volatile i32, ptr addrspace(1) %p
  store i32 %x, ptr addrspace(1) %to
  ret void
}' | eval "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 $LOAD -eqmir-check -o /dev/null"
