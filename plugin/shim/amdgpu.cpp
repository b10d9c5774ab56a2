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

struct FoldOperands : MachineFunctionPass {
  static inline char ID;
  /// How many of these the pipeline that is being built has so far.
  static inline thread_local unsigned Count;
  const bool IsFirst = Count++ == 0;
  FoldOperands() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (!IsFirst && !Twice)
      Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (skipFunction(Function.getFunction()))
      return false;
    std::optional<bool> Changed;
    if (!IsFirst && !Twice && Handled == &Function)
      return false;
    if (isSelected(Function)) {
      Bridge Handed(Function);
      Changed = run(Handed, eqmir_optimize);
    }
    Handled = Changed ? &Function : nullptr;
    return Changed ? *Changed : runStockPass(passNamed(StockPass), Function);
  }
};

RegisterPass<FoldOperands> Registration("eqmir", "eqmir e-graph optimizer");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  FoldOperands::Count = 0;
  if (isEnabled(Machine) && Machine.getTargetTriple().isAMDGCN())
    Config->substitutePass(passNamed(StockPass), &FoldOperands::ID);
});

} // namespace
} // namespace eqmir
