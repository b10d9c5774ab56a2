; gfx1030: op_sel reads two high halves.
; at most: 1
define amdgpu_ps half @f(<2 x half> %a, <2 x half> %b, <2 x half> %c) {
  %x = extractelement <2 x half> %a, i32 1
  %y = extractelement <2 x half> %b, i32 1
  %z = extractelement <2 x half> %c, i32 1
  %r = call half @llvm.fma.f16(half %x, half %y, half %z)
  ret half %r
}
