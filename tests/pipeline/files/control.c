// Loops whose control, flags or aliasing the corpus's kernels do not have.
#include "kernel.h"
#define WORDS(p) ((unsigned *)(p))

// The shift of a long long ends in an instruction with a condition, which has an implicit tie.
KERNEL(wide_shift) {
  unsigned amount = n & 63;
  EACH(i) WORDS(out)[i] = (long long)(int)WORDS(a)[i] * (int)WORDS(b)[i] >> amount;
}
KERNEL(largest) {
  float best = -9;
  int at = 0;
  EACH(i) if (a[i] * b[i] > best) best = a[i] * b[i], at = i;
  out[0] = best, out[1] = at;
}
KERNEL(until_found) {
  float s = 0;
  int i = 0;
  do s += b[i] * b[i];
  while (WORDS(a)[++i] != WORDS(a)[n]);
  *out = s;
}
KERNEL(backwards_by_three) {
  for (int i = n; i > 0; i -= 3) out[i] = a[i] * b[i - 1] + 1;
}
KERNEL(overlapping) {
  float *from = out + (n & 3);
  EACH(i) out[i + 2] = from[i] * a[i] + b[i];
}
KERNEL(excluded) {
#pragma clang loop pipeline(disable)
  EACH(i) out[i] = a[i] * b[i];
}
