; gfx942: A product and a sum take as long as the wide multiply-add, and are longer.
; must: v_mad_u64_u32
; never: v_mul_lo_u32
define i32 @f(i32 %row, i32 %stride, i32 %column) {
  %start = mul i32 %row, %stride
  %index = add i32 %start, %column
  ret i32 %index
}
