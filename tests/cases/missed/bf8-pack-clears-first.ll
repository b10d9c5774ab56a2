; gfx1201: Two conversions to bf8 write the whole word.
; never: v_mov_b\d+\S* \S+ 0\n
; at most: 4
define amdgpu_ps float @f(float %a, float %b, float %c, float %d) {
  %l = call i32 @llvm.amdgcn.cvt.pk.bf8.f32(float %a, float %b, i32 0, i1 false)
  %h = call i32 @llvm.amdgcn.cvt.pk.bf8.f32(float %c, float %d, i32 %l, i1 true)
  %f = bitcast i32 %h to float
  ret float %f
}
