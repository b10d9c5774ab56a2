// The source of shade.mir:
//   clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3 -S -emit-llvm shade.cl
//   llc-22 -O3 -stop-before=si-fold-operands -simplify-mir shade.ll -o shade.mir
kernel void shade(global float *out, global const float *light, global const int *index) {
  int lane = __builtin_amdgcn_workitem_id_x();
  float lit = light[index[lane]] * 0.8f + 0.1f;
  out[lane] = __builtin_fminf(__builtin_fmaxf(lit, 0.0f), 1.0f);
}
