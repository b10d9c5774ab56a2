; gfx900: A demotion whose condition is true goes, with a mask of 64 bits too.
; at most: 1
define amdgpu_ps float @f(float %x) {
  call void @llvm.amdgcn.wqm.demote(i1 true)
  %r = fmul float %x, %x
  ret float %r
}
