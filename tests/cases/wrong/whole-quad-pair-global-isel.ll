; gfx942: The same for a whole quad.
; never: v_mov
; needs: -global-isel
define amdgpu_ps { float, float } @f(i64 %count) {
  %all = call i64 @llvm.amdgcn.strict.wqm.i64(i64 %count)
  %pair = bitcast i64 %all to <2 x float>
  %lo = extractelement <2 x float> %pair, i32 0
  %hi = extractelement <2 x float> %pair, i32 1
  %a = insertvalue { float, float } poison, float %lo, 0
  %b = insertvalue { float, float } %a, float %hi, 1
  ret { float, float } %b
}
