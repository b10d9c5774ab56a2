; gfx1201: The old value's high half is kept, and must be moved down in its SGPR first. Stock reads the low half for it.
; needs: -mattr=+real-true16
; must: s_pack_hh_b32_b16|s_lshr_b32|v_lshrrev_b32_e32 v\d+, 16
target triple = "amdgcn-amd-amdhsa"
define i32 @f(float %x, float %y, i32 inreg %old) {
  %v = call i32 @llvm.amdgcn.cvt.pk.bf8.f32(float %x, float %y, i32 %old, i1 false)
  ret i32 %v
}
