; gfx950: The accumulator is loaded straight into AGPRs.
; at most: 10
define amdgpu_ps void @f(ptr addrspace(1) inreg %out, i32 inreg %n, <4 x half> %a, <4 x half> %b) {
h0:
  %p = getelementptr <4 x float>, ptr addrspace(1) %out, i32 1
  %l = load volatile <4 x float>, ptr addrspace(1) %p
  br label %h1
h1:
  %i1 = phi i32 [ %n, %h0 ], [ %j1, %t1 ]
  %acc1 = phi <4 x float> [ %l, %h0 ], [ %sum, %t1 ]
  %sum = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half> %a, <4 x half> %b, <4 x float> %acc1, i32 0, i32 0, i32 0)
  br label %t1
t1:
  %j1 = lshr i32 %i1, 1
  %c1 = icmp eq i32 %j1, 0
  br i1 %c1, label %t0, label %h1
t0:
  store <4 x float> %sum, ptr addrspace(1) %out
  ret void
}
