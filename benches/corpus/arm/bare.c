// What the driver needs of a system, on a bare Cortex-M. The emulator gives the arguments and takes the output.
int main(int, char **);

enum { OPEN = 1, WRITE = 5, COMMAND_LINE = 0x15, EXIT = 0x18, FINISHED = 0x20026, FOR_WRITING = 4 };

static int semihost(int call, const void *arguments) {
  register int r0 __asm__("r0") = call;
  register const void *r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

int write(int file, const void *bytes, unsigned count) {
  static int console;
  if (!console) console = semihost(OPEN, (int[]){(int)":tt", FOR_WRITING, 3});
  return count - semihost(WRITE, (int[]){console, (int)bytes, count});
}

int atoi(const char *digits) {
  int number = 0;
  while (*digits > ' ') number = 10 * number + *digits++ - '0';
  return number;
}

void _start(void) {
  static char line[64], *words[8] = {line};
  int count = 1;
  *(volatile int *)0xe000ed88 = 0xf << 20; // switches floating point on
  semihost(COMMAND_LINE, (int[]){(int)line, sizeof line});
  for (char *at = line; *at; at++)
    if (*at == ' ') words[count++] = at + 1;
  main(count, words);
  semihost(EXIT, (void *)FINISHED);
}

static void fault(void) { semihost(EXIT, 0); }

__attribute__((section(".vectors"), used)) static void *const vectors[] = {(void *)0x20080000, _start, fault, fault};
