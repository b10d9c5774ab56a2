// A program for RV64 or AArch64 without a library. It writes what some functions give, in which LLVM misses a fold.
typedef unsigned long u64;
typedef unsigned u32;
#define APART __attribute__((noinline))

APART u64 rejoin(u64 x) { return (x & -x) + (x & (x - 1)); }
APART u64 shortfall(u64 x, u64 y) { return x < y ? x - y : 0; }
// The result is part of a wider register, whose other bits must be cleared.
APART u64 rejoin_low(u64 x) {
  u32 low = x;
  return (low & -low) + (low & (low - 1));
}
APART u64 total_shortfall(const u64 *values, int count, u64 goal) {
  u64 total = 0;
  for (int i = 0; i < count; i++) total = total * 3 + (values[i] < goal ? values[i] - goal : 0) + rejoin(total);
  return total;
}

static void call(long number, long first, const void *second, long third) {
#ifdef __riscv
  register long n __asm__("a7") = number, a __asm__("a0") = first, b __asm__("a1") = (long)second, c __asm__("a2") = third;
  __asm__ volatile("ecall" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#else
  register long n __asm__("x8") = number, a __asm__("x0") = first, b __asm__("x1") = (long)second, c __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#endif
}

enum { WRITE = 64, EXIT = 93 };

__attribute__((optnone, noinline)) void _start(void) {
  u64 results[256], x = 0, y = 0;
  for (int i = 0; i < 256; i += 4) {
    results[i] = rejoin(x);
    results[i + 1] = shortfall(x, y);
    results[i + 2] = rejoin_low(x);
    results[i + 3] = total_shortfall(results, i, y);
    x = x * 6364136223846793005 + 1442695040888963407;
    y = i % 12 ? y * 5 + x : x;
  }
  call(WRITE, 1, results, sizeof results);
  call(EXIT, 0, 0, 0);
}
