// The source of filters.mir, made as examples/shade.cl says: a blur, a tone curve and a hash.
#define X __builtin_amdgcn_workitem_id_x()
#define Y __builtin_amdgcn_workitem_id_y()
static int within(int at, int size) { return at < 0 ? 0 : at >= size ? size - 1 : at; }

kernel void blur(global float4 *out, global const float4 *in, int width, int height) {
  float4 sum = 0;
#pragma unroll
  for (int tap = 0; tap < 25; tap++)
    sum += in[within(Y + tap / 5 - 2, height) * width + within(X + tap % 5 - 2, width)] / (float)(tap + 3);
  out[Y * width + X] = sum;
}

kernel void tone(global float *pixels, global const float *curve, int count, float knee) {
  for (int i = X; i < count; i += 64) {
    float v = pixels[i];
    v = v > knee ? __builtin_log2f(v * 1.7f + 0.3f) : curve[within((int)(v * 255.0f), 256)];
    pixels[i] = __builtin_fminf(__builtin_fmaxf(v * v * (3.0f - 2.0f * v), 0.0f), 1.0f);
  }
}

kernel void mix(global ulong *state) {
  ulong a = state[X], b = state[X + 64];
#pragma unroll
  for (int round = 1; round < 24; round++) {
    a += (b << round | b >> (64 - round)) ^ (b >> 7) ^ 0x9e3779b97f4a7c15 * round;
    b ^= a & ~(a >> 11);
  }
  state[X] = a ^ b;
}
