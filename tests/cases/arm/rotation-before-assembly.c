// cortex-m4: A statement that is one SXTB16 takes the rotation in.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: sxtb16.*ror #8
int f(unsigned w) {
  int r;
  __asm__("sxtb16 %0, %1" : "=r"(r) : "r"(w >> 8 | w << 24));
  return r;
}
