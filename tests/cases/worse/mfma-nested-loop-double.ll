; gfx90a: An accumulator of different doubles is made in AGPRs, for three loops.
; at most: 40
define amdgpu_ps void @f(ptr addrspace(1) inreg %out, i32 inreg %n, double %a, double %b) {
h0:
  br label %h1
h1:
  %i1 = phi i32 [ %n, %h0 ], [ %j1, %t1 ]
  %acc1 = phi <4 x double> [ <double 0.0, double 1.0, double 2.0, double 3.0>, %h0 ], [ %sum, %t1 ]
  br label %h2
h2:
  %i2 = phi i32 [ %n, %h1 ], [ %j2, %t2 ]
  %acc2 = phi <4 x double> [ %acc1, %h1 ], [ %sum, %t2 ]
  br label %h3
h3:
  %i3 = phi i32 [ %n, %h2 ], [ %j3, %t3 ]
  %acc3 = phi <4 x double> [ %acc2, %h2 ], [ %sum, %t3 ]
  %sum = call <4 x double> @llvm.amdgcn.mfma.f64.16x16x4f64(double %a, double %b, <4 x double> %acc3, i32 0, i32 0, i32 0)
  br label %t3
t3:
  %j3 = lshr i32 %i3, 1
  %c3 = icmp eq i32 %j3, 0
  br i1 %c3, label %t2, label %h3
t2:
  %j2 = lshr i32 %i2, 1
  %c2 = icmp eq i32 %j2, 0
  br i1 %c2, label %t1, label %h2
t1:
  %j1 = lshr i32 %i1, 1
  %c1 = icmp eq i32 %j1, 0
  br i1 %c1, label %t0, label %h1
t0:
  store <4 x double> %sum, ptr addrspace(1) %out
  ret void
}
