// What only a library that a compiler loads needs: to know that it is in the right one, and to hook in.
#include "pass.h"

#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <dlfcn.h>
#include <unistd.h>

#define SPELT(Number) #Number
#define MARK(Major) "eqmir: this plugin was built for LLVM " SPELT(Major) "."

/// Runs before any other constructor, since those call into an LLVM that may not be ours.
/// The `eqmir` command finds the version by the start of the message.
__attribute__((constructor(101))) static void checkVersion() {
  unsigned Major = 0, Minor = 0, Patch = 0;
  using GetVersion = void (*)(unsigned *, unsigned *, unsigned *);
  if (auto Ask = reinterpret_cast<GetVersion>(dlsym(RTLD_DEFAULT, "LLVMGetVersion")))
    Ask(&Major, &Minor, &Patch);
  if (Major == LLVM_VERSION_MAJOR && Minor == LLVM_VERSION_MINOR)
    return;
  std::fprintf(stderr, "error: " MARK(LLVM_VERSION_MAJOR) "%d, but ", LLVM_VERSION_MINOR);
  if (Major)
    std::fprintf(stderr, "was loaded into LLVM %u.%u\n", Major, Minor);
  else
    std::fprintf(stderr, "was loaded into an older LLVM, or one that exports no symbols\n");
  _exit(1);
}

static const llvm::RegisterTargetPassConfigCallback Hooks(eqmir::runHooks);
