// Runs the rules on ARM, on some CPUs in the place of MLx expansion and of the Cortex-A15 S-to-D optimizer.
#include "pass.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Pass.h"

using namespace llvm;

namespace eqmir {
namespace {

/// Both come soon after this pass.
constexpr StringLiteral Anchor = "arm-mve-vpt-opts";
constexpr StringLiteral StockPasses[] = {"ARM MLA / MLS expansion pass", "ARM A15 S->D optimizer"};
/// The CPUs with one of these have the stalls that our ARM rules are about.
constexpr StringLiteral Features[] = {"+vmlx-hazards", "+expand-fp-mlx", "+splat-vfp-neon"};

/// Any other CPU gets the rules after this pass. The next one merges selects and comparisons into other instructions.
constexpr StringLiteral EarlyAnchor = "machine-sink";

bool hasStalls(const MachineFunction &Function) {
  return any_of(Features, [&](StringRef Feature) { return Function.getSubtarget().checkFeatures(Feature); });
}

std::optional<bool> optimize(MachineFunction &Function) {
  Bridge Handed(Function);
  return run(Handed, RawStage::Ssa);
}

/// LLVM's two passes have no IDs to substitute, and their options hold for the whole process. But
/// each asks its context's gate before it runs, which lets us decide function by function.
struct Gate : OptPassGate {
  OptPassGate *Outer = nullptr;
  bool IsReplaced = false;

  bool isEnabled() const override { return IsReplaced || Outer->isEnabled(); }

  bool shouldRunPass(StringRef Pass, StringRef Description) const override {
    if (IsReplaced && is_contained(StockPasses, Pass))
      return false;
    return !Outer->isEnabled() || Outer->shouldRunPass(Pass, Description);
  }
};

struct ArmRewriter : MachineFunctionPass {
  static inline char ID;
  Gate Stock;
  ArmRewriter() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &Unit) override {
    Stock.Outer = &Unit.getContext().getOptPassGate();
    Unit.getContext().setOptPassGate(Stock);
    return MachineFunctionPass::doInitialization(Unit);
  }

  bool doFinalization(Module &Unit) override {
    Unit.getContext().setOptPassGate(*Stock.Outer);
    return false;
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    Stock.IsReplaced = false;
    if (!hasStalls(Function) || skipFunction(Function.getFunction()) || !isSelected(Function))
      return false;
    std::optional<bool> Changed = optimize(Function);
    Stock.IsReplaced = Changed.has_value();
    return Changed.value_or(false);
  }
};

struct EarlyRewriter : MachineFunctionPass {
  static inline char ID;
  EarlyRewriter() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (hasStalls(Function) || skipFunction(Function.getFunction()) || !isSelected(Function))
      return false;
    return optimize(Function).value_or(false);
  }
};

RegisterPass<ArmRewriter> Registration("eqmir-arm", "eqmir e-graph optimizer for ARM");
RegisterPass<EarlyRewriter> EarlyRegistration("eqmir-thumb", "eqmir e-graph optimizer for ARM, before pipelining");

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (!isEnabledOnArm(Machine))
    return;
  Config->insertPass(passNamed(EarlyAnchor), &EarlyRewriter::ID);
  Config->insertPass(passNamed(Anchor), &ArmRewriter::ID);
});

} // namespace
} // namespace eqmir
