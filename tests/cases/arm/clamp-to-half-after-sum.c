// cortex-m7: The addition goes first, and one SSAT clamps.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: ssat
// never: \tit
int f(int x) {
  x = (x >> 4) + 100;
  return x < -32768 ? -32768 : x > 32767 ? 32767 : x;
}
