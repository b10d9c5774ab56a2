// cortex-m4: The sum is masked on each trip, so it needs no extension.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// never: uxt[bh]
unsigned char f(const unsigned char *p, int n) {
  unsigned char sum = 0;
  while (n--) sum = (sum ^ *p++) >> 1;
  return sum;
}
