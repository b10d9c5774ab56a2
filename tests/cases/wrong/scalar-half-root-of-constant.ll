; gfx1201: The f16 forms of v_s_exp, log, rcp, rsq and sqrt do not take inline constants (LLVM PRs 104395 and 208459). Stock moves the constant to an SGPR.
; never: v_s_\w+_f16 \w+, [-|]*\d
target triple = "amdgcn-amd-amdhsa"
define half @f() {
  %r = call half @llvm.amdgcn.sqrt.f16(half 2.0)
  ret half %r
}
