// Kernels in the shapes that hide faults from random inputs. -DWRONG gives each its fault.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
#ifdef WRONG
#define EITHER(right, wrong) wrong
#else
#define EITHER(right, wrong) right
#endif
#define X __builtin_amdgcn_workitem_id_x()
#define Y __builtin_amdgcn_workitem_id_y()
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"), __builtin_amdgcn_s_barrier())

static float wave_sum(float sum) {
  for (int k = 16; k; k /= 2) sum += __builtin_astype(__builtin_amdgcn_ds_bpermute((X ^ k) * 4, __builtin_astype(sum, int)), float);
  return sum;
}

static int dot_bytes(int a, int b, int sum) {
  for (int k = 0; k < 32; k += 8) sum += (char)(a >> k) * (char)(b >> k);
  return sum;
}

typedef struct { half scale; short pad; int bytes[4]; } block;

// One infinite scale would make the whole sum a NaN, and two rows of work-items meet in local memory.
__attribute__((reqd_work_group_size(64, 2, 1)))
kernel void quantized_product(global const block *x, global const block *y, global float *out, int n) {
  local float other[64];
  float sum = 0;
  for (int i = X + 64 * Y; i < n / 4; i += 128) {
    int whole = 0;
    for (int j = 0; j < 4; j++) whole = EITHER(dot_bytes(x[i].bytes[j], y[i].bytes[j], whole), 1);
    sum += (float)x[i].scale * (float)y[i].scale * whole;
  }
  if (Y) other[X] = sum;
  BARRIER();
  if (Y) return;
  sum = wave_sum(sum + other[X]);
  if (X == 0) *out = sum;
}

// The strides only count in a workgroup that is not the first in Y and Z.
kernel void stride(global const float *in, global float *out, int columns, int rows, long row_stride, long plane_stride) {
  int row = __builtin_amdgcn_workgroup_id_y(), plane = __builtin_amdgcn_workgroup_id_z();
  if (X >= columns || row >= rows) return;
  out[(plane * rows + row) * columns + X] = in[plane * EITHER(plane_stride, row_stride) + row * row_stride + X];
}

// Only the work-items of a second wave see this stride.
__attribute__((reqd_work_group_size(64, 4, 1)))
kernel void stride_between_waves(global const float *in, global float *out, int n) {
  if (X < n) out[Y * 64 + X] = in[Y * EITHER(64, 65) + X];
}

// The two shifts differ only where bits 30 and 31 of an argument do.
kernel void sign_of_argument(global const int *in, global int *out, int n, int step) {
  for (int i = X; i < n; i += 256) out[i] = in[i] + ((step + ((unsigned)(step >> EITHER(31, 30)) >> 27)) >> 5) + (step >> EITHER(31, 30));
}

kernel void sign_of_element(global const int *in, global int *out, int n) {
  if (X < n) out[X] = in[X] >> EITHER(31, 30);
}

kernel void fused_sum(global const float *x, global const float *y, global float *out, int n) {
  float sum = 0;
  for (int i = X; i < n; i += 32) sum = EITHER(x[i] * y[i] + sum, __builtin_fmaf(x[i], y[i], sum));
  sum = wave_sum(sum);
  if (X == 0) out[__builtin_amdgcn_workgroup_id_x()] = sum;
}

kernel void fused_halves(global const half *x, global const half *y, global half *out, int n) {
  half sum = 0;
  for (int i = X; i < n; i += 32) sum = EITHER(x[i] * y[i] + sum, __builtin_fmaf16(x[i], y[i], sum));
  out[X] = sum;
}

// An optional pointer, and a bound that must be met exactly.
kernel void optional_bias(global const float *in, global const float *bias, global float *out, int n) {
  if (X < n) out[X] = bias ? in[X] + bias[X] : in[X] * EITHER(2, 4);
}

kernel void bound(global const float *in, global float *out, int n) {
  int i = __builtin_amdgcn_workgroup_id_x() * 256 + X;
  if (EITHER(i < n, i <= n)) out[i] = in[i];
}
