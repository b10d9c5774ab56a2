; gfx900: Taking away -50 is adding 50, which is inline.
; at most: 1
define amdgpu_ps float @f(i32 %a) {
  %r = call i32 @llvm.ssub.sat.i32(i32 %a, i32 -50)
  %f = bitcast i32 %r to float
  ret float %f
}
