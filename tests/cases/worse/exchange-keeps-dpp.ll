; gfx900: The AND takes in the exchange, so fusing it with the OR would gain nothing.
; never: v_mov_b32_dpp
define amdgpu_ps float @f(i32 %x, i32 %y) {
  %d = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %a = and i32 %d, %y
  %s = or i32 %a, %x
  %r = bitcast i32 %s to float
  ret float %r
}
