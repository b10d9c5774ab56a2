; gfx900: The result's high half is 0. SDWA takes in v_ashrrev_i16 by 8 as a byte extended to 32 bits, so the mask must stay (LLVM PR 198491). For 0x8000 the result is 0xff85.
; never: _sdwa .*sext\(.*dst_sel:DWORD.*BYTE_1.*\n\ts_setpc
target triple = "amdgcn-amd-amdhsa"
define i32 @f(i16 %x, i16 %y, i32 %w) {
  %s = ashr i16 %x, 8
  %t = xor i16 %s, 5
  %z = zext i16 %t to i32
  ret i32 %z
}
