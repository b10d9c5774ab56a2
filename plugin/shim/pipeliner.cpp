// Pipelines loops on ARM, and hands those that it leaves to LLVM's pipeliner.
#include "pass.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace eqmir {
namespace {

constexpr StringLiteral StockPass = "pipeliner";

constexpr StringLiteral Disable = "llvm.loop.pipeline.disable";

bool isStockEnabled() {
  auto *Option = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("enable-pipeliner"));
  return !Option || *Option;
}

/// Whether the block must stay, or ends a loop with `#pragma clang loop pipeline(disable)`.
bool isExcluded(const MachineBasicBlock &Block) {
  if (Block.hasAddressTaken())
    return true;
  const BasicBlock *Source = Block.getBasicBlock();
  MDNode *Loop = Source && Source->getTerminator() ? Source->getTerminator()->getMetadata(LLVMContext::MD_loop) : nullptr;
  return Loop && findOptionMDForLoopID(Loop, Disable);
}

/// Returns the loops that are new, of which there is none if the function is as it was.
SmallVector<MachineBasicBlock *> pipeline(MachineFunction &Function) {
  Bridge Handed(Function, Facts::WithAliasing);
  for (auto [Raw, Block] : zip(Handed.Blocks, Function))
    Raw.IsExcluded = isExcluded(Block);
  const int OldBlocks = Function.getNumBlockIDs();
  run(Handed, RawStage::Loops);
  SmallVector<MachineBasicBlock *> Loops;
  for (MachineBasicBlock &Block : Function)
    if (Block.getNumber() >= OldBlocks && Block.isSuccessor(&Block))
      Loops.push_back(&Block);
  return Loops;
}

bool isForUs(const MachineFunction &Function) {
  const TargetSubtargetInfo &Subtarget = Function.getSubtarget();
  return isStockEnabled() && isSelected(Function) && (Subtarget.enableMachinePipeliner() || Subtarget.checkFeatures("+mclass,+thumb2"));
}

/// At -O3, in the place of LLVM's pass.
struct Pipeliner : MachineFunctionPass {
  static inline char ID;
  /// For the loops that are left to LLVM. We ask for the analyses that it needs.
  std::unique_ptr<Pass> Stock{Pass::createPass(passNamed(StockPass))};
  Pipeliner() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<MachineDominatorTreeWrapperPass>();
    Usage.addRequired<MachineLoopInfoWrapperPass>();
    Usage.addRequired<LiveIntervalsWrapperPass>();
    Stock->getAnalysisUsage(Usage);
  }

  /// Brings the analyses up to date, and takes our loops out of those that LLVM's pass will visit.
  void reanalyze(MachineFunction &Function, ArrayRef<MachineBasicBlock *> Ours) {
    MachineDominatorTree &Dominators = getAnalysis<MachineDominatorTreeWrapperPass>().getDomTree();
    MachineLoopInfo &Loops = getAnalysis<MachineLoopInfoWrapperPass>().getLI();
    LiveIntervals &Intervals = getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    Dominators.recalculate(Function);
    Loops.calculate(Dominators);
    Intervals.getSlotIndexes()->reanalyze(Function);
    Intervals.reanalyze(Function);
    for (MachineBasicBlock *Block : Ours) {
      MachineLoop *Loop = Loops.getLoopFor(Block);
      if (!Loop)
        continue;
      Loops.changeLoopFor(Block, Loop->getParentLoop());
      Loops.destroy(Loop->isOutermost() ? Loops.removeLoop(find(Loops, Loop)) : Loop->getParentLoop()->removeChildLoop(Loop));
    }
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (getAnalysis<MachineLoopInfoWrapperPass>().getLI().empty())
      return false;
    SmallVector<MachineBasicBlock *> Ours;
    if (isForUs(Function) && !skipFunction(Function.getFunction()))
      Ours = pipeline(Function);
    if (!Function.getSubtarget().enableMachinePipeliner())
      return !Ours.empty();
    if (!Ours.empty())
      reanalyze(Function, Ours);
    if (!Stock->getResolver())
      Stock->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
    AnalysisUsage Usage;
    Stock->getAnalysisUsage(Usage);
    Stock->getResolver()->clearAnalysisImpls();
    for (AnalysisID Needed : Usage.getRequiredSet())
      Stock->getResolver()->addAnalysisImplsPair(Needed, getResolver()->findImplPass(Needed));
    return runStockPass(*Stock, Function) || !Ours.empty();
  }
};

/// At -O2, where LLVM has none.
struct OwnPipeliner : MachineFunctionPass {
  static inline char ID;
  OwnPipeliner() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    return isForUs(Function) && !skipFunction(Function.getFunction()) && !pipeline(Function).empty();
  }
};

RegisterPass<Pipeliner> Registration("eqmir-pipeliner", "eqmir software pipeliner");
RegisterPass<OwnPipeliner> OwnRegistration("eqmir-own-pipeliner", "eqmir software pipeliner at -O2");

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (!isEnabledOnArm(Machine))
    return;
  replacePass(*Config, StockPass, &Pipeliner::ID);
  if (Machine.getOptLevel() == CodeGenOptLevel::Default)
    Config->insertPass(passNamed("eqmir-thumb"), &OwnPipeliner::ID);
});

} // namespace
} // namespace eqmir
