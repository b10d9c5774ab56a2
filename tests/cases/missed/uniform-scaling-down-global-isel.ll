; gfx1150: Scaling a uniform float by a quarter or two.
; never: \tv_
; needs: -global-isel
define amdgpu_ps i32 @f(float inreg %a, i32 inreg %k) {
  %c = icmp eq i32 %k, 3
  %s = select i1 %c, float 0.25, float 2.0
  %m = fmul float %a, %s
  %i = bitcast float %m to i32
  ret i32 %i
}
