; gfx900: The stack's buffer interleaves the lanes word by word, so no access to it may be wider.
; must: buffer_store_dword v
; never: buffer_(store|load)_dwordx
define float @f(float %a, float %b, i32 %i) {
  %array = alloca [8 x float], align 16, addrspace(5)
  %second = getelementptr float, ptr addrspace(5) %array, i32 1
  store float %a, ptr addrspace(5) %array, align 16
  store float %b, ptr addrspace(5) %second, align 4
  %at = getelementptr float, ptr addrspace(5) %array, i32 %i
  %next = getelementptr float, ptr addrspace(5) %at, i32 1
  store float %b, ptr addrspace(5) %at, align 8
  store float %a, ptr addrspace(5) %next, align 4
  %x = load volatile float, ptr addrspace(5) %second
  ret float %x
}
