; gfx942: A broadcast within a row is the one control that a 64-bit operation has.
; must: v_ceil_f64_dpp
define double @f(double %x) {
  %n = call double @llvm.amdgcn.update.dpp.f64(double 0.0, double %x, i32 337, i32 15, i32 15, i1 true)
  %r = call double @llvm.ceil.f64(double %n)
  ret double %r
}
