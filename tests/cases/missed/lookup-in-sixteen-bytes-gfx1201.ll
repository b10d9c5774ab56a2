; gfx1201: A table in registers, for the high nibbles.
; never: (global|flat|buffer)_load
@table = internal unnamed_addr addrspace(4) constant [16 x i8] c"\78\9B\34\CA\F5\4F\2E\22\0A\CD\94\1E\71\B8\8D\58", align 16
define <4 x i8> @f(i32 %packed) {
  %a = lshr i32 %packed, 28
  %b0 = lshr i32 %packed, 12
  %b = and i32 %b0, 15
  %c0 = lshr i32 %packed, 20
  %c = and i32 %c0, 15
  %d0 = lshr i32 %packed, 4
  %d = and i32 %d0, 15
  %pa = getelementptr inbounds i8, ptr addrspace(4) @table, i32 %a
  %pb = getelementptr inbounds i8, ptr addrspace(4) @table, i32 %b
  %pc = getelementptr inbounds i8, ptr addrspace(4) @table, i32 %c
  %pd = getelementptr inbounds i8, ptr addrspace(4) @table, i32 %d
  %x = load i8, ptr addrspace(4) %pa
  %y = load i8, ptr addrspace(4) %pb
  %z = load i8, ptr addrspace(4) %pc
  %w = load i8, ptr addrspace(4) %pd
  %v0 = insertelement <4 x i8> poison, i8 %x, i32 0
  %v1 = insertelement <4 x i8> %v0, i8 %y, i32 1
  %v2 = insertelement <4 x i8> %v1, i8 %z, i32 2
  %v3 = insertelement <4 x i8> %v2, i8 %w, i32 3
  ret <4 x i8> %v3
}
