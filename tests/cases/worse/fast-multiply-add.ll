; gfx942: Here a wide multiply-add takes one slot.
; must: v_mad_i64_i32
define amdgpu_ps float @f(ptr addrspace(1) %p, i32 %i) {
  %at = getelementptr i8, ptr addrspace(1) %p, i32 %i
  %r = load float, ptr addrspace(1) %at
  ret float %r
}
