// cortex-m7: As guarded-saturating-sum.c, with SSAT and a dual product, which set Q too.
// needs: --target=thumbv7em-none-eabihf -O3 -fno-unroll-loops -S
// never: (?s)\t(ssat|smlad)\t.*\tmov(gt|ge|lt|le)\t
void gate(int *restrict o, const int *restrict a, const int *restrict b, int n) {
  for (int i = 0; i < n; i++) {
    int x = a[i], y = b[i] * b[i] + x;
    if (x < 100) y = __builtin_arm_ssat(__builtin_arm_smlad(y, x, y) * 3, 12) + x;
    o[i] = y * x;
  }
}
