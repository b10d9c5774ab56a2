; gfx1100: The scalar offset is inline, though the load has a result for its status.
; must: buffer_load_b32 .*, 0 offen tfe
define amdgpu_ps float @f(<4 x i32> inreg %d, i32 %at) {
  %pair = call { i32, i32 } @llvm.amdgcn.raw.buffer.load.sl_i32i32s(<4 x i32> %d, i32 %at, i32 0, i32 0)
  %a = extractvalue { i32, i32 } %pair, 0
  %b = extractvalue { i32, i32 } %pair, 1
  %s = add i32 %a, %b
  %r = bitcast i32 %s to float
  ret float %r
}
