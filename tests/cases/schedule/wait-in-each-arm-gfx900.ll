; gfx900: One wait for the pointer serves both arms. A second would also wait for the first arm's store.
; never: (?s)vmcnt\(0\).*vmcnt\(0\)
define amdgpu_ps void @f(ptr addrspace(1) %table, i32 %k, i32 %m, float %x) {
entry:
  %base = load ptr addrspace(1), ptr addrspace(1) %table
  %c = icmp ult i32 %k, 40
  br i1 %c, label %one, label %mid
one:
  store float %x, ptr addrspace(1) %base
  br label %mid
mid:
  %d = icmp ult i32 %m, 50
  br i1 %d, label %two, label %end
two:
  %q = getelementptr i8, ptr addrspace(1) %base, i64 256
  store float %x, ptr addrspace(1) %q
  br label %end
end:
  ret void
}
