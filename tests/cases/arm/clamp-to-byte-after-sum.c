// cortex-m4: One saturation clamps.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: sat
// never: \tit
int f(int x) {
  x = (x >> 8) + 128;
  return x < 0 ? 0 : x > 255 ? 255 : x;
}
