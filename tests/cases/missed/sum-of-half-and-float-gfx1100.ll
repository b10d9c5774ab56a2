; gfx1100: A mixed multiply-add converts and adds.
; at most: 2
define amdgpu_ps <2 x float> @f(float %s, float %t, <2 x half> %a) {
  %l = extractelement <2 x half> %a, i32 0
  %h = extractelement <2 x half> %a, i32 1
  %lw = fpext half %l to float
  %hw = fpext half %h to float
  %x = fadd float %lw, %s
  %y = fsub float %t, %hw
  %v0 = insertelement <2 x float> poison, float %x, i32 0
  %v1 = insertelement <2 x float> %v0, float %y, i32 1
  ret <2 x float> %v1
}
