// cortex-m7: The sum is not negative, so its minimum with 65535 is one USAT.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: usat
// never: \tit
unsigned f(const unsigned short *a) {
  unsigned s = a[0] + a[1];
  return s > 65535 ? 65535 : s;
}
