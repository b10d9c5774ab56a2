; gfx1100: One s_bitset0_b32 clears the bit.
; at most: 1
define amdgpu_ps i32 @f(i32 inreg %flags, i32 inreg %n) {
  %bit = shl nuw i32 1, %n
  %others = xor i32 %bit, -1
  %r = and i32 %others, %flags
  ret i32 %r
}
