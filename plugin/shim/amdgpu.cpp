// Takes the place of both runs of si-fold-operands.
#include "pass.h"

#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace eqmir {
namespace {

constexpr StringLiteral StockPass = "si-fold-operands";

cl::opt<bool> Twice("eqmir-twice", cl::desc("On AMDGPU, run again where LLVM folds operands a second time"));

/// The function that the first run optimized, unless it left that one to LLVM.
thread_local const MachineFunction *Handled;
/// The function that it left to LLVM, of which the user has then been told.
thread_local const MachineFunction *Declined;
/// Whether the function that was last optimized may be short of registers.
thread_local bool IsCrowded;

struct FoldOperands : MachineFunctionPass {
  static inline char ID;
  /// How many of these the pipeline that is being built has so far.
  static inline thread_local unsigned Count;
  const bool IsFirst = Count++ == 0;
  FoldOperands() : MachineFunctionPass(ID) {}

  // Neither run preserves blocks: the second does the work of a first that was skipped.
  bool runOnMachineFunction(MachineFunction &Function) override {
    const bool IsTwice = Twice || strategyFor(Function) == "twice";
    const bool IsDone = std::exchange(Handled, nullptr) == &Function && !IsFirst && !IsTwice;
    if (IsFirst && Function.getFunction().hasOptNone())
      tellIdle(Function.getFunction(), "it is optnone");
    if (skipFunction(Function.getFunction()))
      return false;
    if (IsDone)
      return recompute(Function);
    std::optional<bool> Changed;
    if (isSelected(Function) && (IsFirst || std::exchange(Declined, nullptr) != &Function)) {
      Bridge Handed(Function);
      Changed = run(Handed, eqmir_optimize, &IsCrowded);
    }
    Handled = IsFirst && Changed ? &Function : nullptr;
    Declined = IsFirst && !Changed ? &Function : nullptr;
    if (!Changed)
      return runStockPass(passNamed(StockPass), Function);
    return (!IsFirst && recompute(Function)) || *Changed;
  }

  /// LLVM has moved values out of loops since the first run.
  static bool recompute(MachineFunction &Function) {
    if (!IsCrowded)
      return false;
    Bridge Handed(Function);
    return run(Handed, eqmir_recompute).value_or(false);
  }
};

RegisterPass<FoldOperands> Registration("eqmir", "eqmir e-graph optimizer");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  FoldOperands::Count = 0;
  if (isEnabled(Machine) && Machine.getTargetTriple().isAMDGCN())
    replacePass(*Config, StockPass, &FoldOperands::ID);
});

} // namespace
} // namespace eqmir
