; gfx1100: Three additions make one chain in wave32.
; at most: 3
define amdgpu_ps <3 x float> @f(i32 %a0, i32 %a1, i32 %a2, i32 %b0, i32 %b1, i32 %b2) {
  %A0 = zext i32 %a0 to i64
  %A1 = zext i32 %a1 to i64
  %B0 = zext i32 %b0 to i64
  %B1 = zext i32 %b1 to i64
  %x = add nuw nsw i64 %A0, %B0
  %c = lshr i64 %x, 32
  %y0 = add nuw nsw i64 %A1, %B1
  %y = add nuw nsw i64 %y0, %c
  %d = lshr i64 %y, 32
  %d32 = trunc i64 %d to i32
  %z0 = add i32 %a2, %b2
  %z = add i32 %z0, %d32
  %x32 = trunc i64 %x to i32
  %y32 = trunc i64 %y to i32
  %v0 = insertelement <3 x i32> poison, i32 %x32, i32 0
  %v1 = insertelement <3 x i32> %v0, i32 %y32, i32 1
  %v2 = insertelement <3 x i32> %v1, i32 %z, i32 2
  %f = bitcast <3 x i32> %v2 to <3 x float>
  ret <3 x float> %f
}
