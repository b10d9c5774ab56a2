; gfx1100: A field of a half needs no 64-bit shift.
; never: v_lshrrev_b64|v_ldexp
define float @f(i16 %byte, i64 %which) {
  %wide = zext i16 %byte to i64
  %by = and i64 %which, 12
  %moved = lshr i64 %wide, %by
  %nibble = and i64 %moved, 15
  %r = uitofp nneg i64 %nibble to float
  ret float %r
}
