// Runs each function for one to three trips, and prints what it stored. All NaNs print alike.
#include <stdio.h>

extern void (*const functions[])(const float *in, float *out, int trips);

int main(void) {
  _Alignas(16) float in[64];
  for (int i = 0; i < 64; i++) in[i] = (i * 37 % 61) / 31.7f - 0.93f;
  for (int number = 0; functions[number]; number++) {
    for (int trips = 1; trips <= 3; trips++) {
      _Alignas(16) union { float value; unsigned bits; } out[256] = {0};
      functions[number](in, &out->value, trips);
      for (int i = 0; i < 256; i++)
        if (out[i].bits) printf("%d:%x ", i, out[i].value == out[i].value ? out[i].bits : 0x7fc00000);
    }
    putchar('\n');
  }
}
