; gfx1100: Each step of a scan in whole-wave code is one instruction, whose left-out lanes keep the running maximum.
; never: v_mov_b32_dpp
define amdgpu_cs void @f(i32 %x, ptr addrspace(1) %p) {
  %a = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 -2147483648)
  %m = call i32 @llvm.amdgcn.update.dpp.i32(i32 -2147483648, i32 %a, i32 273, i32 15, i32 15, i1 false)
  %b = call i32 @llvm.smax.i32(i32 %a, i32 %m)
  %n = call i32 @llvm.amdgcn.update.dpp.i32(i32 -2147483648, i32 %b, i32 274, i32 15, i32 14, i1 false)
  %c = call i32 @llvm.smax.i32(i32 %b, i32 %n)
  %r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %c)
  store i32 %r, ptr addrspace(1) %p
  ret void
}
