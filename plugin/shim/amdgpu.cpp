// Takes the place of both runs of si-fold-operands.
#include "pass.h"

#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Pass.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace eqmir {
namespace {

constexpr StringLiteral StockPass = "si-fold-operands";

struct FoldOperands : MachineFunctionPass {
  static inline char ID;
  FoldOperands() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (skipFunction(Function.getFunction()))
      return false;
    std::optional<bool> Changed;
    if (isSelected(Function)) {
      Bridge Handed(Function);
      Changed = run(Handed, eqmir_optimize);
    }
    return Changed ? *Changed : runStockPass(passNamed(StockPass), Function);
  }
};

RegisterPass<FoldOperands> Registration("eqmir", "eqmir e-graph optimizer");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isEnabled(Machine) && Machine.getTargetTriple().isAMDGCN())
    Config->substitutePass(passNamed(StockPass), &FoldOperands::ID);
});

} // namespace
} // namespace eqmir
