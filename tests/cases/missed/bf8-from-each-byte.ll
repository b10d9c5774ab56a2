; gfx950: Each conversion from bf8 selects its byte.
; never: v_(bfe|and|lshr|perm)
; at most: 5
define amdgpu_ps <4 x float> @f(i32 %w) {
  %b1 = lshr i32 %w, 8
  %b2 = lshr i32 %w, 16
  %b3 = lshr i32 %w, 24
  %m0 = and i32 %w, 255
  %m1 = and i32 %b1, 255
  %m2 = and i32 %b2, 255
  %x0 = call float @llvm.amdgcn.cvt.f32.bf8(i32 %m0, i32 0)
  %x1 = call float @llvm.amdgcn.cvt.f32.bf8(i32 %m1, i32 0)
  %x2 = call float @llvm.amdgcn.cvt.f32.bf8(i32 %m2, i32 0)
  %x3 = call float @llvm.amdgcn.cvt.f32.bf8(i32 %b3, i32 0)
  %v0 = insertelement <4 x float> poison, float %x0, i32 0
  %v1 = insertelement <4 x float> %v0, float %x1, i32 1
  %v2 = insertelement <4 x float> %v1, float %x2, i32 2
  %v3 = insertelement <4 x float> %v2, float %x3, i32 3
  ret <4 x float> %v3
}
