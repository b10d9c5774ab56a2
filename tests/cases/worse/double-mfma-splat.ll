; gfx942: An accumulator of doubles is one inline constant, though it is joined from words.
; must: v_mfma_f64_16x16x4_f64 .*, 1.0
define amdgpu_ps void @f(ptr addrspace(1) %out, double %a, double %b) {
  %r = call <4 x double> @llvm.amdgcn.mfma.f64.16x16x4f64(double %a, double %b, <4 x double> splat (double 1.0), i32 0, i32 0, i32 0)
  store <4 x double> %r, ptr addrspace(1) %out
  ret void
}
