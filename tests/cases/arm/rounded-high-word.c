// cortex-m4: SMMULR rounds the high word.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: smmulr
int f(int a, int b) { return ((long long)a * b + 0x80000000ll) >> 32; }
