; gfx1100: Both halves of one register are loaded in one clause. LLVM's verifier must accept that.
; needs: -mattr=+real-true16
; must: s_clause[\s\S]*global_load_d16_b16[\s\S]*global_load_d16_hi_b16
target triple = "amdgcn-amd-amdhsa"
define void @f(ptr addrspace(1) %p, ptr addrspace(1) %out) {
  %q = getelementptr i16, ptr addrspace(1) %p, i32 5
  %low = load i16, ptr addrspace(1) %p
  %high = load i16, ptr addrspace(1) %q
  %first = insertelement <2 x i16> poison, i16 %low, i32 0
  %both = insertelement <2 x i16> %first, i16 %high, i32 1
  store <2 x i16> %both, ptr addrspace(1) %out
  ret void
}
