; gfx1100: Under optsize one move holds a literal that has four readers. Otherwise each takes it, which is quicker.
; must: (?s)small:.*s_mov_b32 s\d+, 0x12345.*quick:
; never: (?s)quick:.*s_mov_b32
define amdgpu_ps <4 x float> @small(<4 x i32> %x) optsize {
  %m = xor <4 x i32> %x, splat (i32 74565)
  %r = bitcast <4 x i32> %m to <4 x float>
  ret <4 x float> %r
}
define amdgpu_ps <4 x float> @quick(<4 x i32> %x) {
  %m = xor <4 x i32> %x, splat (i32 74565)
  %r = bitcast <4 x i32> %m to <4 x float>
  ret <4 x float> %r
}
