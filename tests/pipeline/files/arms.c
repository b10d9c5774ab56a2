// Loops in which LLVM leaves short branches. The limits are not constants, or it would use SSAT.
#include "kernel.h"
#define WORDS(p) ((int *)(p))
#define HALVES(p) ((short *)(p))

KERNEL(clip_halves) {
  short low = -90 * n, high = 200 * n;
  EACH(i) {
    if (HALVES(a)[i] > high) HALVES(out)[i] = high;
    else if (HALVES(a)[i] < low) HALVES(out)[i] = low;
    else HALVES(out)[i] = HALVES(a)[i];
  }
}
KERNEL(clip_floats) {
  float low = b[0] - 0.5f, high = b[1];
  EACH(i) {
    if (a[i] > high) out[i] = high;
    else if (a[i] < low) out[i] = low;
    else out[i] = a[i];
  }
}
KERNEL(clip_words) {
  int low = WORDS(a)[3], high = WORDS(b)[1];
  EACH(i) {
    if (WORDS(a)[i] > high) WORDS(out)[i] = high;
    else if (WORDS(a)[i] < low) WORDS(out)[i] = low;
    else WORDS(out)[i] = WORDS(a)[i];
  }
}
KERNEL(grade) {
  float low = b[0] - 0.5f, high = b[1];
  EACH(i) {
    if (a[i] > high) WORDS(out)[i] = n;
    else if (a[i] < low) WORDS(out)[i] = WORDS(a)[i];
    else WORDS(out)[i] = i;
  }
}
// One arm's store must not happen in the other.
KERNEL(keep_positive) {
  EACH(i) if (a[i] > 0) out[i] = a[i];
}
