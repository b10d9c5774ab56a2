// cortex-m4: A difference of bytes needs only its lower bound.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// never: \tit
int f(const unsigned char *a) {
  int d = a[0] - a[1];
  return d < -128 ? -128 : d > 127 ? 127 : d;
}
