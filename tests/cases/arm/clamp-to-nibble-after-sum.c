// cortex-m33: The same for four bits.
// needs: --target=thumbv8m.main-none-eabihf -O2 -S -ffreestanding
// must: ssat
// never: \tit
int f(int x) {
  int y = (x >> 16) + 3;
  return y > 7 ? 7 : y < -8 ? -8 : y;
}
