; gfx900: The same on a half.
; at most: 1
define amdgpu_ps half @f(i16 %a) {
  %r = call i16 @llvm.sadd.sat.i16(i16 %a, i16 -40)
  %f = bitcast i16 %r to half
  ret half %f
}
