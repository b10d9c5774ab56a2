// cortex-m4: A volatile statement stays as it is.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// never: sxtb16.*ror
int f(unsigned w) {
  int r;
  __asm__ volatile("sxtb16 %0, %1" : "=r"(r) : "r"(w >> 8 | w << 24));
  return r;
}
