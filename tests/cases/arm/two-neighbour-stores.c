// cortex-m7: Two neighbouring words are one store.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: \t(strd|stm)
void f(int *restrict d, const int *restrict s) {
  d[2] = s[0] ^ 5;
  d[3] = s[1] ^ 5;
}
