; gfx1030: The addend is inline, in the form that does not overwrite it.
; at most: 1
define amdgpu_ps float @f(float %x, float %y) {
  %r = call float @llvm.amdgcn.fma.legacy(float %x, float %y, float 4.0)
  ret float %r
}
