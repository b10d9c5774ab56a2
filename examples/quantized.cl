// The source of quantized.ll:
//   clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3 -S -emit-llvm quantized.cl
// A matrix of 4-bit weights times a vector of bytes, with one wave for each row.
#define LANES 32

// Subtracts 8 from each byte, with no borrow between them.
static uint centred(uint bytes) { return as_uint(as_char4(bytes) - (char4)8); }

static int dot_bytes(uint a, uint b, int sum) { return __builtin_amdgcn_sudot4(true, a, true, b, sum, false); }

static float wave_sum(float value, int lane) {
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    value += as_float(__builtin_amdgcn_ds_bpermute((lane ^ distance) * 4, as_int(value)));
  return value;
}

__attribute__((reqd_work_group_size(LANES, 1, 1)))
kernel void multiply(global const uint *weights, global const float *scales, global const uint2 *input, global float *out) {
  const int words = 512, lane = __builtin_amdgcn_workitem_id_x(), row = __builtin_amdgcn_workgroup_id_x();
  float sum = 0;
#pragma unroll 1
  for (int word = lane; word < words; word += LANES) {
    uint packed = weights[row * words + word];
    int low = dot_bytes(centred(packed & 0x0f0f0f0f), input[word].x, 0);
    sum += scales[(row * words + word) / 4] * dot_bytes(centred(packed >> 4 & 0x0f0f0f0f), input[word].y, low);
  }
  sum = wave_sum(sum, lane);
  if (lane == 0)
    out[row] = sum;
}
