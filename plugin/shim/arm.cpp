// Takes the place of ARM's MLx expansion and of its Cortex-A15 S-to-D optimizer.
#include "pass.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Pass.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace eqmir {
namespace {

/// Both come soon after this pass.
constexpr StringLiteral Anchor = "arm-mve-vpt-opts";
constexpr StringLiteral StockPasses[] = {"ARM MLA / MLS expansion pass", "ARM A15 S->D optimizer"};
/// The CPUs with one of these have the stalls that our ARM rules are about.
constexpr StringLiteral Features[] = {"+vmlx-hazards", "+expand-fp-mlx", "+splat-vfp-neon"};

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
    auto Has = [&](StringRef Feature) { return Function.getSubtarget().checkFeatures(Feature); };
    if (skipFunction(Function.getFunction()) || !isSelected(Function))
      return false;
    if (none_of(Features, Has)) {
      if (!Function.getSubtarget().enableMachinePipeliner())
        tellIdle(Function.getFunction(), Function.getSubtarget().getCPU() + " has neither the stalls that our rules avoid nor a pipeliner");
      return false;
    }
    Bridge Handed(Function);
    std::optional<bool> Changed = run(Handed, eqmir_optimize);
    Stock.IsReplaced = Changed.has_value();
    return Changed.value_or(false);
  }
};

RegisterPass<ArmRewriter> Registration("eqmir-arm", "eqmir e-graph optimizer for ARM");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isEnabledOnArm(Machine))
    Config->insertPass(passNamed(Anchor), &ArmRewriter::ID);
});

} // namespace
} // namespace eqmir
