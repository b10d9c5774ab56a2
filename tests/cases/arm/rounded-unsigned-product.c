// cortex-m4: The same without signs.
// needs: --target=thumbv7em-none-eabihf -O2 -S -ffreestanding
// must: adc
// never: mlal
unsigned f(unsigned a, unsigned b) { return ((unsigned long long)a * b + (1 << 23)) >> 24; }
