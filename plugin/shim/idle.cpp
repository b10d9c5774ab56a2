// Says why the plugin does nothing where it is loaded and none of its passes is in the pipeline.
#include "pass.h"

#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/CommandLine.h"

#include <cstdio>

using namespace llvm;

namespace eqmir {
namespace {

struct Idle : ModulePass {
  static inline char ID;
  std::string Why;
  explicit Idle(std::string Why) : ModulePass(ID), Why(std::move(Why)) {}
  StringRef getPassName() const override { return "eqmir: say why it does not run"; }

  bool runOnModule(Module &Unit) override {
    // clang marks both halves of a HIP file, and nobody expects anything of us in the host's.
    const bool IsHip = any_of(Unit.globals(), [](const GlobalVariable &Each) { return Each.getName().starts_with("__hip_"); });
    if (!IsHip || isOurs(Unit.getTargetTriple()))
      tellIdle(Unit, Why);
    return false;
  }
};

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &Passes, TargetPassConfig *) {
  const Triple &Target = Machine.getTargetTriple();
  if (!isOurs(Target) && !hasUsersRules())
    Passes.add(new Idle("it has no rules for " + Target.getArchName().str()));
  else if (Machine.getOptLevel() == CodeGenOptLevel::None)
    Passes.add(new Idle("code is generated at -O0; use -O1 or above"));
});

/// llc's new pass manager has no hook for machine passes, and none at all for a plugin that came by -load.
struct NewPassManager {
  static constexpr StringLiteral Why = "llc's new pass manager takes no machine passes from a plugin";

  /// At exit the option is still there, but LLVM's table of options and its streams may not be.
  const cl::opt<bool> *Option = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("enable-new-pm"));

  bool isChosen() const { return Option && *Option; }

  ~NewPassManager() {
    if (isChosen() && !isDisabled())
      std::fprintf(stderr, "warning: eqmir: nothing was optimized: %s; drop -enable-new-pm\n", Why.data());
  }
} AtExit;

} // namespace

bool isOurs(const Triple &Target) {
  return Target.isAMDGCN() || Target.isARM() || Target.isThumb() || (Target.isSPIRV() && !Target.isSPIRVLogical());
}

void tellIdle(const Function &Left, const Twine &Why) {
  if (isDisabled())
    return;
  if (wantsStats())
    errs() << "eqmir: " << Left.getName() << ": left to LLVM: " << Why << "\n";
  OptimizationRemarkEmitter(&Left, nullptr).emit([&] {
    return OptimizationRemarkMissed("eqmir", "Idle", &Left) << Left.getName() << ": left to LLVM: " << Why.str();
  });
}

void tellIdle(const Module &Unit, const Twine &Why) {
  const auto First = find_if(Unit, [](const Function &Each) { return !Each.isDeclaration(); });
  if (isDisabled() || First == Unit.end())
    return;
  if (wantsStats())
    errs() << "eqmir: " << Unit.getSourceFileName() << ": left to LLVM: " << Why << "\n";
  OptimizationRemarkEmitter(&*First, nullptr).emit([&] {
    return OptimizationRemarkMissed("eqmir", "Idle", &*First) << "this file is left to LLVM: " << Why.str();
  });
}

} // namespace eqmir

/// For -fpass-plugin and --load-pass-plugin. Loading the library has registered its passes already.
extern "C" PassPluginLibraryInfo eqmir_plugin_info() {
  auto BeforeCode = [](Module &Unit, TargetMachine &, CodeGenFileType, raw_pwrite_stream &) {
    if (eqmir::AtExit.isChosen())
      eqmir::tellIdle(Unit, eqmir::NewPassManager::Why);
    return false;
  };
  return {LLVM_PLUGIN_API_VERSION, "eqmir", EQMIR_VERSION, nullptr, BeforeCode};
}
