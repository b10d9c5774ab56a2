// Floating-point work in functions whose frames MIR text cannot describe.
#include <arm_neon.h>
#include <stdarg.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define WORK(a, b, c) vget_lane_f32(vpadd_f32((float32x2_t){a + b * c + c * a, b}, vdup_n_f32(c)), 0)

struct wide { int tag; float weights[24]; };
__thread float local = 0.75f;

APART float variadic(int count, ...) {
  va_list rest;
  va_start(rest, count);
  float sum = 0.5f;
  while (count--) {
    float a = va_arg(rest, double), b = va_arg(rest, int);
    sum = WORK(sum, a, b);
  }
  va_end(rest);
  return sum;
}

APART float by_value(int count, struct wide all) {
  float sum = all.tag;
  for (int i = 0; i < count; i++) sum = WORK(sum, all.weights[i], all.weights[i + 1]);
  return sum;
}

APART float per_thread(float a, float b) {
  for (int i = 0; i < (int)(40 * a); i++) local = WORK(local, a, b);
  return local;
}

int main(void) {
  struct wide all = {3};
  for (int i = 0; i < 24; i++) all.weights[i] = per_thread(0.01f * i, -0.3f);
  printf("%a %a %a\n", variadic(3, 0.1, 2, 0.2, -3, 0.7, 5), by_value(23, all), local);
}
