// Runs each case for many lengths and prints a hash of all that it wrote, or runs one: NAME LENGTH.
// The arguments are made up, so a case may crash or never end. Each has a process of its own.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

// A buffer has room for any 16-bit index on both sides of the window that is filled and hashed.
enum { BUFFERS = 24, ROOM = 1 << 21, WINDOW = 1 << 13, SHORT_LENGTHS = 21, SECONDS = 5 };
#define ARENA ((char *)0x20000000)

struct Case {
  const char *name;
  void (*call)(void);
};
extern const struct Case cases[];

static unsigned n, spread, lengths, buffers, seed, hash;

static void mix(const void *bytes, unsigned count) {
  for (unsigned i = 0, word = 0; i < count; i += 4) {
    memcpy(&word, (const char *)bytes + i, count < 4 ? count : 4);
    hash = (hash ^ hash >> 15 ^ word) * 16777619u;
  }
}
#define KEEP(call) __auto_type result = call; mix(&result, sizeof result)

static int next(void) { return (seed = seed * 1664525u + 1013904223u) ^ seed >> 16; }
static void *window(unsigned buffer) { return ARENA + buffer * ROOM + ROOM / 2; }
static unsigned length(void) { return n + lengths++ % 2 * spread; }

#define FILL(name, type, value)                                                                    \
  static void *name(void) {                                                                        \
    type *items = window(buffers++);                                                               \
    for (unsigned i = 0; i < WINDOW / sizeof(type); i++) items[i] = value;                         \
    return items;                                                                                  \
  }
FILL(floats, float, next() / 2147483648.0f)
FILL(doubles, double, next() / 2147483648.0)
FILL(integers, int, next())

static void once(const struct Case *each, unsigned length, unsigned difference) {
  n = seed = length, spread = difference, lengths = buffers = 0;
  each->call();
  for (unsigned buffer = 0; buffer < buffers; buffer++) mix(window(buffer), WINDOW);
}

int main(int argc, char **argv) {
  if (mmap(ARENA, BUFFERS * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != ARENA) return 1;
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  for (const struct Case *each = cases; each->name; each++) {
    if (argc == 3) {
      if (!strcmp(each->name, argv[1])) once(each, atoi(argv[2]), 0);
      continue;
    }
    int status;
    fflush(stdout);
    if (fork() == 0) {
      setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {SECONDS, 0}}, 0);
      for (unsigned length = 2; length <= SHORT_LENGTHS; length++) once(each, length, 0);
      for (unsigned length = 2; length <= SHORT_LENGTHS; length += 3) once(each, length, 3);
      once(each, 32, 0);
      printf("%s %08x\n", each->name, hash);
      exit(0);
    }
    if (wait(&status) < 0 || status != 0) printf("%s stopped\n", each->name);
  }
}
