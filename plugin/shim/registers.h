// What the passes that fit a kernel into its VGPRs share.
#pragma once

#include "pass.h"

#include "llvm/CodeGen/LiveIntervals.h"

namespace eqmir {

extern "C" Slice<size_t> eqmir_register_steps();

/// Whether the function is one that we optimized, and whose own registers decide how many waves run.
bool isFitted(const llvm::MachineFunction &Function);

/// A line for -eqmir-stats.
void tellOfRegisters(const llvm::MachineFunction &Function, const llvm::Twine &What);

/// Numbers the times at which a live range can start or end.
struct Clock {
  llvm::SlotIndex Zero;
  explicit Clock(llvm::LiveIntervals &Intervals) : Zero(Intervals.getSlotIndexes()->getZeroIndex()) {}
  uint32_t operator()(llvm::SlotIndex Index) const { return Zero.distance(Index); }
};

struct WithIntervals : llvm::MachineFunctionPass {
  using MachineFunctionPass::MachineFunctionPass;

  void getAnalysisUsage(llvm::AnalysisUsage &Usage) const override {
    Usage.addRequired<llvm::LiveIntervalsWrapperPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  llvm::LiveIntervals &intervals() { return getAnalysis<llvm::LiveIntervalsWrapperPass>().getLIS(); }
};

} // namespace eqmir
