// Runs each of the loops on the same memory for each count, and prints a hash of the memory.
#include <stdio.h>
#include <sys/mman.h>

typedef void Loop(char *, char *, int, char *);
Loop LOOPS;

int main(void) {
  Loop *loops[] = {LOOPS};
  unsigned char *memory = mmap((void *)BASE, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != (void *)BASE) return 1;
  for (unsigned loop = 0; loop < sizeof loops / sizeof *loops; loop++)
    for (int count = 1; count <= MAX_COUNT; count++) {
      for (unsigned i = 0; i < SIZE; i++) memory[i] = i * 2654435761u >> 24;
      loops[loop]((char *)memory + SIZE / 2, (char *)memory + SIZE / 2 + 8, count, (char *)memory);
      unsigned hash = 0;
      for (unsigned i = 0; i < SIZE; i++) hash = hash * 31 + memory[i];
      printf("%u\n", hash);
    }
}
