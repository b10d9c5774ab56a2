// Runs the rules on a back end that a user's rule file describes.
#include "pass.h"

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/Pass.h"

using namespace llvm;

namespace eqmir {
namespace {

/// The pass after this one may sink an instruction into a copy, so that it writes a physical register, which no rule sees.
constexpr StringLiteral Anchor = "machine-cse";

struct DescribedRewriter : MachineFunctionPass {
  static inline char ID;
  DescribedRewriter() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (skipFunction(Function.getFunction()) || !isSelected(Function))
      return false;
    Bridge Handed(Function);
    return run(Handed, RawStage::Ssa).value_or(false);
  }
};

RegisterPass<DescribedRewriter> Registration("eqmir-described", "eqmir e-graph optimizer for a described target");

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isEnabled(Machine) && hasUsersRules() && !isOurs(Machine.getTargetTriple()))
    Config->insertPass(passNamed(Anchor), &DescribedRewriter::ID);
});

} // namespace
} // namespace eqmir
