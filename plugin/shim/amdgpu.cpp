// Hooks into AMDGPU's pipeline: after selection, in the place of si-fold-operands, after the scheduler, and after allocation.
#include "assignments.h"
#include "pass.h"
#include "versions.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace eqmir {
namespace {

constexpr StringLiteral StockPass = "si-fold-operands";

cl::opt<bool> Twice("eqmir-twice", cl::desc("On AMDGPU, run again where LLVM folds operands a second time"));

/// What became of a function at the first stage. Its passes all run before those of the next function.
struct Progress : ImmutablePass {
  static inline char ID;
  const Function *Source = nullptr;
  /// Nothing if the function is left to LLVM.
  std::optional<Plan> Later;
  Progress() : ImmutablePass(ID) {}

  bool doInitialization(Module &) override {
    Source = nullptr;
    return false;
  }

  bool hasSeen(const MachineFunction &Function) const { return Source == &Function.getFunction(); }
  bool wants(const MachineFunction &Function, RawStage Stage) const { return hasSeen(Function) && Later && Later->Stages >> unsigned(Stage) & 1; }
};

struct StagePass : MachineFunctionPass {
  using MachineFunctionPass::MachineFunctionPass;

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<Progress>();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  Progress &progress() { return getAnalysis<Progress>(); }
  bool isWanted(MachineFunction &Function, RawStage Stage) { return progress().wants(Function, Stage) && !skipFunction(Function.getFunction()); }
};

/// It mends LLVM's own code, and so runs for the functions that are left to LLVM too.
struct AfterSelection : MachineFunctionPass {
  static inline char ID;
  AfterSelection() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    const TargetRegisterInfo &Registers = *Function.getSubtarget().getRegisterInfo();
    auto CopiesHighHalf = [&](const MachineInstr &Instr) {
      const unsigned Part = Instr.isCopy() ? Instr.getOperand(1).getSubReg() : 0;
      return Part && Registers.getSubRegIdxOffset(Part) % 32 == 16 && Registers.getRegSizeInBits(Instr.getOperand(0).getReg(), Function.getRegInfo()) == 32;
    };
    if (none_of(Function, [&](const MachineBasicBlock &Block) { return any_of(Block, CopiesHighHalf); }))
      return false;
    Bridge Handed(Function);
    return run(Handed, RawStage::Selected).value_or(false);
  }
};

/// LLVM has this place twice. The second does the work of a first that was skipped.
struct FoldOperands : StagePass {
  static inline char ID;
  FoldOperands() : StagePass(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    Progress &State = progress();
    const bool IsFirst = !State.hasSeen(Function);
    if (IsFirst && Function.getFunction().hasOptNone()) {
      tellIdle(Function.getFunction(), "it is optnone");
      State.Source = &Function.getFunction();
      State.Later.reset();
    }
    if (skipFunction(Function.getFunction()))
      return false;
    if (IsFirst) {
      State.Source = &Function.getFunction();
      State.Later.reset();
      return isSelected(Function) ? fold(Function) : runStockPass(passNamed(StockPass), Function);
    }
    if (!State.Later)
      return runStockPass(passNamed(StockPass), Function);
    const bool Changed = (Twice || State.wants(Function, RawStage::Ssa)) && fold(Function);
    if (!State.wants(Function, RawStage::Hoisted))
      return Changed;
    Bridge Handed(Function);
    return run(Handed, RawStage::Hoisted).value_or(false) || Changed;
  }

  /// If we fail, LLVM's pass must run: its later ones cannot do without it.
  bool fold(MachineFunction &Function) {
    Bridge Handed(Function, Facts::WithAliasing);
    const std::optional<bool> Changed = run(Handed, RawStage::Ssa);
    progress().Later = Handed.Later;
    return Changed ? *Changed : runStockPass(passNamed(StockPass), Function);
  }
};

struct AfterPruning : StagePass {
  static inline char ID;
  AfterPruning() : StagePass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    StagePass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isWanted(Function, RawStage::Pruned))
      return false;
    auto IgnoresValue = [&](const MachineOperand &Each) {
      const bool IsUndefRead = Each.isReg() && Each.isUse() && Each.isUndef() && Each.getReg().isVirtual();
      const MachineInstr *Definition = IsUndefRead ? Function.getRegInfo().getUniqueVRegDef(Each.getReg()) : nullptr;
      return Definition && !Definition->isImplicitDef();
    };
    auto HasOne = [&](const MachineBasicBlock &Block) {
      return any_of(Block, [&](const MachineInstr &Instr) { return any_of(Instr.operands(), IgnoresValue); });
    };
    if (none_of(Function, HasOne))
      return false;
    Bridge Handed(Function);
    return run(Handed, RawStage::Pruned).value_or(false);
  }
};

struct AfterScheduling : StagePass {
  static inline char ID;
  AfterScheduling() : StagePass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<LiveIntervalsWrapperPass>();
    Usage.setPreservesAll();
    StagePass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isWanted(Function, RawStage::Scheduled))
      return false;
    Bridge Handed(Function, Facts::WithAliasing);
    if (!run(Handed, RawStage::Scheduled).value_or(false))
      return false;
    LiveIntervals &Intervals = getAnalysis<LiveIntervalsWrapperPass>().getLIS();
    Intervals.getSlotIndexes()->reanalyze(Function);
    Intervals.reanalyze(Function);
    return true;
  }
};

struct AfterAssignment : StagePass {
  static inline char ID;
  AfterAssignment() : StagePass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<LiveIntervalsWrapperPass>();
    Usage.addRequired<MachineLoopInfoWrapperPass>();
    Usage.addRequired<VirtRegMapWrapperLegacy>();
    Usage.addRequired<LiveRegMatrixWrapperLegacy>();
    Usage.setPreservesAll();
    StagePass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isWanted(Function, RawStage::Assigned))
      return false;
    Assignments Places(Function, getAnalysis<LiveIntervalsWrapperPass>().getLIS(), getAnalysis<VirtRegMapWrapperLegacy>().getVRM());
    if (Places.count() <= progress().Later->FreeRegisters)
      return false;
    const MachineLoopInfo &Loops = getAnalysis<MachineLoopInfoWrapperPass>().getLI();
    const bool ReadsLoops = progress().Later->FreeRegisters == 0;
    Bridge Handed(Function, Facts::Plain, [&](const MachineBasicBlock &Block) { return ReadsLoops && Loops.getLoopFor(&Block); });
    Places.describe(Handed);
    if (!run(Handed, RawStage::Assigned).value_or(false))
      return false;
    if (Places.apply(Handed.Assignments, getAnalysis<LiveRegMatrixWrapperLegacy>().getLRM()))
      return true;
    Function.getFunction().getContext().diagnose(DiagnosticInfoGeneric(
        "eqmir: function `" + Function.getName() + "`: its packed registers failed LLVM's check, so they stay as they were", DS_Warning));
    return false;
  }
};

struct AfterAllocation : StagePass {
  static inline char ID;
  AfterAllocation() : StagePass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    StagePass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isWanted(Function, RawStage::Allocated))
      return false;
    const bool MovesPairs = Function.getSubtarget().checkFeatures("+gfx90a-insts");
    const bool HasHalves = Function.getSubtarget().checkFeatures("+real-true16");
    const bool Spills = Function.getFrameInfo().getStackSize() > 0;
    SmallPtrSet<const MachineBasicBlock *, 8> Wanted;
    for (const MachineBasicBlock &Block : Function)
      if (mayHavePair(Block, MovesPairs) || branchesOnMask(Block) || (HasHalves && any_of(Block, loadsHighHalf)) || (Spills && count_if(Block, isReload) > 1))
        Wanted.insert(&Block);
    if (Wanted.empty())
      return false;
    // Inline assembly decides what may pass a wait, in any block.
    Bridge Handed(Function, Facts::Plain, [&](const MachineBasicBlock &Block) { return Function.hasInlineAsm() || Wanted.contains(&Block); });
    return run(Handed, RawStage::Allocated).value_or(false);
  }

  static bool isReload(const MachineInstr &Instr) {
    return Instr.mayLoad() && Instr.hasOneMemOperand() && isa_and_nonnull<FixedStackPseudoSourceValue>(Instr.memoperands()[0]->getPseudoValue());
  }

  static bool loadsHighHalf(const MachineInstr &Instr) {
    return Instr.mayLoad() && Instr.getMF()->getSubtarget().getInstrInfo()->getName(Instr.getOpcode()).contains("_D16_HI");
  }

  /// Whether the block branches on VCC, and has an AND whose SCC is read.
  static bool branchesOnMask(const MachineBasicBlock &Block) {
    const TargetInstrInfo &Info = *Block.getParent()->getSubtarget().getInstrInfo();
    auto Is = [&](const MachineInstr &Instr, StringRef Start) { return Info.getName(Instr.getOpcode()).starts_with(Start); };
    return any_of(Block.terminators(), [&](const MachineInstr &Each) { return Is(Each, "S_CBRANCH_VCC"); }) &&
           any_of(Block, [&](const MachineInstr &Each) { return Is(Each, "S_AND_B") && !Each.allImplicitDefsAreDead(); });
  }

  /// Whether two like 32-bit instructions write the halves of an aligned pair, or it has a dot product. Only such a block is worth carrying over.
  static bool mayHavePair(const MachineBasicBlock &Block, bool MovesPairs) {
    const TargetSubtargetInfo &Subtarget = Block.getParent()->getSubtarget();
    SmallDenseMap<unsigned, const MachineInstr *, 32> Writers;
    for (const MachineInstr &Instr : Block) {
      const StringRef Name = Subtarget.getInstrInfo()->getName(Instr.getOpcode());
      if (Name.starts_with("V_DOT2_F32_"))
        return true;
      if (Instr.getDesc().getNumDefs() != 1 || Instr.getDesc().getNumOperands() > 3 || Instr.mayLoad())
        continue;
      if (!(Name.starts_with("S_") && Name.ends_with("_B32")) && !(MovesPairs && Name == "V_MOV_B32_e32"))
        continue;
      const unsigned Number = Subtarget.getRegisterInfo()->getEncodingValue(Instr.getOperand(0).getReg());
      const MachineInstr *Other = Writers.lookup(Number ^ 1);
      Writers[Number] = &Instr;
      if (!Other || Other->getOpcode() != Instr.getOpcode())
        continue;
      // The halves of a double are the commonest pair, and only an inline one is a single move.
      auto IsLiteral = [](const MachineInstr &Each) { return Each.getOperand(1).isImm() && !isInt<8>(Each.getOperand(1).getImm()); };
      if (!IsLiteral(Instr) || !IsLiteral(*Other) || Name.starts_with("V_"))
        return true;
    }
    return false;
  }
};

/// A stage that only needs the blocks with an opcode of some kind.
template <RawStage Stage> struct BeforeEmission : StagePass {
  static inline char ID;
  BeforeEmission() : StagePass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    StagePass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isWanted(Function, Stage))
      return false;
    const TargetSubtargetInfo &Subtarget = Function.getSubtarget();
    const bool NeedsAll = Stage == RawStage::Final && !Subtarget.checkFeatures("+vopd");
    auto Matters = [&](const MachineInstr &Instr) {
      const StringRef Name = Subtarget.getInstrInfo()->getName(Instr.getOpcode());
      return Stage == RawStage::Fenced ? Name.ends_with("_soft") : Name.starts_with("V_DUAL_");
    };
    auto IsWanted = [&](const MachineBasicBlock &Block) { return NeedsAll || any_of(Block.instrs(), Matters); };
    if (none_of(Function, IsWanted))
      return false;
    Bridge Handed(Function, Facts::Plain, IsWanted);
    return run(Handed, Stage).value_or(false);
  }
};

RegisterPass<BeforeEmission<RawStage::Fenced>> FencedRegistration("eqmir-fenced", "eqmir after fences have become waits");
RegisterPass<BeforeEmission<RawStage::Final>> FinalRegistration("eqmir-final", "eqmir after the insertion of wait states");
RegisterPass<Progress> ProgressRegistration("eqmir-progress", "what eqmir did to the current function", false, true);
RegisterPass<AfterSelection> SelectedRegistration("eqmir-selected", "eqmir after instruction selection");
RegisterPass<FoldOperands> Registration("eqmir", "eqmir e-graph optimizer");
RegisterPass<AfterPruning> PrunedRegistration("eqmir-pruned", "eqmir after the search for dead lanes");
RegisterPass<AfterScheduling> ScheduledRegistration("eqmir-reorder", "eqmir after scheduling");
RegisterPass<AfterAssignment> AssignedRegistration("eqmir-recolour", "eqmir after the assignment of VGPRs");
RegisterPass<AfterAllocation> AllocatedRegistration("eqmir-pairs", "eqmir after allocation");

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isDisabled() || !Machine.getTargetTriple().isAMDGCN())
    return;
  if (LosesHighHalves)
    Config->insertPass(passNamed("amdgpu-isel"), &AfterSelection::ID);
  if (!isEnabled(Machine))
    return;
  replacePass(*Config, StockPass, &FoldOperands::ID);
  Config->insertPass(passNamed("detect-dead-lanes"), &AfterPruning::ID);
  Config->insertPass(passNamed("machine-scheduler"), &AfterScheduling::ID);
  Config->insertPass(passNamed("amdgpu-nsa-reassign"), &AfterAssignment::ID);
  Config->insertPass(passNamed("postrapseudos"), &AfterAllocation::ID);
  Config->insertPass(passNamed("si-memory-legalizer"), &BeforeEmission<RawStage::Fenced>::ID);
  Config->insertPass(passNamed("post-RA-hazard-rec"), &BeforeEmission<RawStage::Final>::ID);
});

} // namespace
} // namespace eqmir
