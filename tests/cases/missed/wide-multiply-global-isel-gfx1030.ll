; gfx1030: The cross products need only their low words.
; at most: 4
; needs: -global-isel
define amdgpu_ps <2 x float> @f(i64 %a, i64 %b) {
  %m = mul i64 %a, %b
  %r = bitcast i64 %m to <2 x float>
  ret <2 x float> %r
}
