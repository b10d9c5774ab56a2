// Twenty loops on which nothing was tuned. Build with --cflags=-O3. Half declare their pointers restrict.
#include <stdint.h>

#define KERNEL(name) void name(void *out, const void *a, const void *b, int n)
#define EACH(i) for (int i = 0; i < n; i++)

static inline int32_t clamp(int32_t x, int32_t low, int32_t high) { return x < low ? low : x > high ? high : x; }

KERNEL(cross_fade) {
  const float *restrict x = a, *restrict y = b;
  float *restrict o = out, t = 0;
  EACH(i) { o[i] = x[i] * (1 - t) + y[i] * t; t += 0.015625f; }
}
KERNEL(magnitude_squared) {
  const float *x = a;
  float *o = out;
  EACH(i) o[i] = x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1];
}
KERNEL(variance_sums) {
  const float *x = a;
  float sum = 0, squares = 0;
  EACH(i) { sum += x[i]; squares += x[i] * x[i]; }
  ((float *)out)[0] = sum;
  ((float *)out)[1] = squares;
}
KERNEL(weighted_error) {
  const float *x = a, *y = b;
  float sum = 0;
  EACH(i) sum += y[i + 64] * (x[i] - y[i]);
  *(float *)out = sum;
}
KERNEL(dc_blocker) {
  const float *restrict x = a;
  float *restrict o = out, before = 0, last = 0;
  EACH(i) { last = x[i] - before + 0.995f * last; before = x[i]; o[i] = last; }
}
KERNEL(lms_update) {
  const float *x = a, step = *(const float *)b;
  float *w = out;
  EACH(i) w[i] = w[i] * 0.999f + step * x[i];
}
KERNEL(butterflies) {
  const float *restrict x = a, *restrict w = b;
  float *restrict o = out;
  EACH(i) { float t = x[i + 64] * w[i]; o[i] = x[i] + t; o[i + 64] = x[i] - t; }
}
KERNEL(batch_norm) {
  const float *restrict x = a, *restrict p = b;
  float *restrict o = out;
  EACH(i) o[i] = (x[i] - p[i]) * p[i + 64] + p[i + 128];
}
KERNEL(q15_to_float) {
  const int16_t *x = a;
  float *o = out;
  EACH(i) o[i] = x[i] * (1.0f / 32768);
}
KERNEL(q15_mix) {
  const int16_t *restrict x = a, *restrict y = b;
  int16_t *restrict o = out;
  EACH(i) o[i] = clamp((x[i] * 23170 + y[i] * 9598) >> 15, -32768, 32767);
}
KERNEL(q15_energy) {
  const int16_t *x = a;
  int64_t sum = 0;
  EACH(i) sum += x[i] * x[i];
  *(int64_t *)out = sum;
}
KERNEL(q15_complex_dot) {
  const int16_t *x = a, *y = b;
  uint32_t re = 0, im = 0;
  EACH(i) {
    re += (uint32_t)(x[2 * i] * y[2 * i]) - x[2 * i + 1] * y[2 * i + 1];
    im += (uint32_t)(x[2 * i] * y[2 * i + 1]) + x[2 * i + 1] * y[2 * i];
  }
  ((uint32_t *)out)[0] = re;
  ((uint32_t *)out)[1] = im;
}
KERNEL(q31_gain) {
  const int32_t *restrict x = a, gain = *(const int32_t *)b;
  int32_t *restrict o = out;
  EACH(i) o[i] = ((int64_t)x[i] * gain + (1ll << 31)) >> 32;
}
KERNEL(s8_offset_dot) {
  const int8_t *x = a, *y = b;
  int32_t sum = 0;
  EACH(i) sum += (x[i] + 128) * y[i];
  *(int32_t *)out = sum;
}
KERNEL(s8_requantize) {
  const int32_t *restrict x = a;
  int8_t *restrict o = out;
  EACH(i) o[i] = clamp((int32_t)(((int64_t)(x[i] >> 12) * 1518500250 + (1 << 30)) >> 31) / 1024 - 5, -128, 127);
}
KERNEL(s8_add) {
  const int8_t *restrict x = a, *restrict y = b;
  int8_t *restrict o = out;
  EACH(i) o[i] = clamp((x[i] * 3 + y[i] * 5 + 4) >> 3, -128, 127);
}
KERNEL(grey) {
  const uint8_t *restrict x = a;
  uint8_t *restrict o = out;
  EACH(i) o[i] = (77 * x[3 * i] + 150 * x[3 * i + 1] + 29 * x[3 * i + 2]) >> 8;
}
KERNEL(absolute_differences) {
  const uint8_t *x = a, *y = b;
  int32_t sum = 0;
  EACH(i) sum += __builtin_abs(x[i] - y[i]);
  *(int32_t *)out = sum;
}
KERNEL(fletcher) {
  const uint16_t *x = a;
  uint32_t low = 0, high = 0;
  EACH(i) { low += x[i]; high += low; }
  *(uint32_t *)out = high % 65535 << 16 | low % 65535;
}
KERNEL(decimate) {
  const int16_t *restrict x = a;
  int16_t *restrict o = out;
  EACH(i) o[i] = (x[2 * i] + 2 * x[2 * i + 1] + x[2 * i + 2]) >> 2;
}
