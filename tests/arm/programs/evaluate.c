// Each line of input is a function's number, FPSCR and three operands of four words. This calls the
// function on a frame of the operands, and prints the two results that it stores after them.
#include <stdio.h>

extern void (*const functions[])(unsigned *frame);

int main(void) {
  unsigned number, mode;
  while (scanf("%x %x", &number, &mode) == 2) {
    _Alignas(16) unsigned frame[20] = {0};
    for (int i = 0; i < 12; i++)
      if (scanf("%x", &frame[i]) != 1) return 1;
    __builtin_arm_set_fpscr(mode);
    functions[number](frame);
    __builtin_arm_set_fpscr(0);
    for (int i = 12; i < 20; i += 4)
      printf("%08x%08x%08x%08x ", frame[i + 3], frame[i + 2], frame[i + 1], frame[i]);
    putchar('\n');
  }
}
