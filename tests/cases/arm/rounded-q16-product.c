// cortex-m7: The shift leaves the rounding bit in the carry.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: adc
// never: mlal
int f(int a, int b) { return ((long long)a * b + (1 << 15)) >> 16; }
