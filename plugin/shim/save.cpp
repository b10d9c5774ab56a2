// What only the `eqmir` command asks of the plugin: to take a fingerprint among its options, and to keep the IR that
// code generation starts from, from which `eqmir wrap --report` makes its pages.
#include "pass.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace eqmir {
namespace {

/// Nothing reads it. lld and ccache put options into the keys of their caches, and an LLVM without this plugin rejects it.
cl::opt<std::string> Fingerprint("eqmir-fingerprint", cl::Hidden, cl::desc("Stands for the plugin's build and the rule files"));
cl::opt<std::string> Folder("eqmir-save-ir", cl::Hidden, cl::value_desc("folder"), cl::desc("Write each module there as bitcode"));

struct Save : ModulePass {
  static inline char ID;
  Save() : ModulePass(ID) {}
  StringRef getPassName() const override { return "eqmir: save the IR"; }

  bool runOnModule(Module &Unit) override {
    int File;
    SmallString<128> Path;
    if (std::error_code Failure = sys::fs::createUniqueFile(Folder + "/%%%%%%%%.bc", File, Path)) {
      Unit.getContext().emitError("eqmir: cannot write in " + Folder + ": " + Failure.message());
      return false;
    }
    raw_fd_ostream Stream(File, /*shouldClose=*/true);
    WriteBitcodeToFile(Unit, Stream, /*ShouldPreserveUseListOrder=*/true);
    return false;
  }
};

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &Passes, TargetPassConfig *) {
  if (!Folder.empty() && isOurs(Machine.getTargetTriple()))
    Passes.add(new Save());
});

} // namespace
} // namespace eqmir
