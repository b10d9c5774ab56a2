; gfx1100: Both selectors are operands of the exchange.
; must: v_permlane16_b32 v\d+, v\d+, 0x76543210, 2
define amdgpu_ps float @f(i32 %x) {
  %p = call i32 @llvm.amdgcn.permlane16.i32(i32 %x, i32 %x, i32 1985229328, i32 2, i1 false, i1 false)
  %r = bitcast i32 %p to float
  ret float %r
}
