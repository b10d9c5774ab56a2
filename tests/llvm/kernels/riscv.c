// A whole program for RV64 Linux, with no library. It writes what its functions give on many inputs.
typedef unsigned long word;
#define KEPT __attribute__((noinline))

KEPT word pick(const word *table, word i, word j) { return table[i] + table[j] * 8; }
KEPT word clear(word a, word b) { return a & ~b; }
KEPT word fill(word a, word b) { return a | ~b; }
KEPT word rotate(word x) { return x << 13 | x >> 51; }
KEPT word widen(long x, long y) { return (signed char)x + (short)y; }
KEPT word checksum(const int *data, const unsigned *places, long n) {
  word sum = 0;
  for (long i = 0; i < n; i++) sum = (sum << 7 | sum >> 57) ^ ~(long)data[places[i] & 15];
  return sum;
}

static word inputs[64], results[64][8];

void _start(void) {
  word seed = 1;
  for (int i = 0; i < 64; i++) inputs[i] = seed = seed * 6364136223846793005 + 1442695040888963407;
  for (int i = 0; i < 64; i++) {
    word a = inputs[i], b = inputs[63 - i], *out = results[i];
    out[0] = pick(inputs, a >> 58, b >> 58);
    out[1] = clear(a, b);
    out[2] = fill(a, b);
    out[3] = rotate(a);
    out[4] = widen(a, b);
    out[5] = checksum((const int *)inputs, (const unsigned *)inputs + i, i);
  }
  __asm__ volatile("li a7, 64; li a0, 1; mv a1, %0; li a2, 4096; ecall; li a7, 93; li a0, 0; ecall"
                   :
                   : "r"(results)
                   : "a0", "a1", "a2", "a7", "memory");
}
