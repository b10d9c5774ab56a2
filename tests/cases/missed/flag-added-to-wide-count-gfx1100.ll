; gfx1100: The mask is the carry in wave32 too.
; at most: 3
define amdgpu_ps <2 x float> @f(i64 %count, float %x, float %limit) {
  %c = fcmp ogt float %x, %limit
  %z = zext i1 %c to i64
  %s = add i64 %count, %z
  %r = bitcast i64 %s to <2 x float>
  ret <2 x float> %r
}
