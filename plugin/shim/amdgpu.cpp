// Takes the place of both runs of si-fold-operands, and joins pairs of registers after allocation.
#include "pass.h"

#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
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
/// The same as `Handled`, until its registers are allocated.
thread_local const MachineFunction *Optimized;
/// Whether the function that was last optimized may be short of registers.
thread_local bool IsCrowded;

/// The memory operand of a load from memory that does not change.
const MachineMemOperand *constantAccess(const MachineInstr &Instr) {
  const MachineMemOperand *Access = Instr.hasOneMemOperand() ? Instr.memoperands()[0] : nullptr;
  return Access && Access->isInvariant() && !Access->isStore() && !Access->isVolatile() && !Access->isAtomic() ? Access : nullptr;
}

/// Rust may merge scalar loads into one, which then has the memory operand of the first.
void widenLoad(MachineInstr &Instr) {
  MachineFunction &Function = *Instr.getMF();
  const MachineMemOperand *Old = constantAccess(Instr);
  if (!Old || !Function.getSubtarget().getInstrInfo()->getName(Instr.getOpcode()).ends_with("_IMM_ec"))
    return;
  const unsigned Bits = Function.getSubtarget().getRegisterInfo()->getRegSizeInBits(Instr.getOperand(0).getReg(), Function.getRegInfo());
  if (Old->getSizeInBits() != LocationSize::precise(Bits))
    Instr.setMemRefs(Function, Function.getMachineMemOperand(MachinePointerInfo(Old->getAddrSpace()), Old->getFlags(), LLT::scalar(Bits), Align(4)));
}

std::optional<bool> optimize(MachineFunction &Function) {
  Bridge Handed(Function);
  std::string Letters;
  for (const MachineInstr *Instr : Handed.Originals) {
    const MachineMemOperand *Access = constantAccess(*Instr);
    Letters += Access ? char((Access->isDereferenceable() ? 'A' : 'a') + std::min(Log2(Access->getAlign()), 25u)) : '-';
  }
  Handed.addAttribute("constant-loads", Letters);
  const std::optional<bool> Changed = run(Handed, eqmir_optimize, &IsCrowded);
  for (MachineInstr *Instr : Handed.Rewritten)
    widenLoad(*Instr);
  return Changed;
}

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
    if (isSelected(Function) && (IsFirst || std::exchange(Declined, nullptr) != &Function))
      Changed = optimize(Function);
    Optimized = Changed ? &Function : nullptr;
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

struct PairRegisters : MachineFunctionPass {
  static inline char ID;
  PairRegisters() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (std::exchange(Optimized, nullptr) != &Function || skipFunction(Function.getFunction()))
      return false;
    const bool MovesPairs = Function.getSubtarget().checkFeatures("+gfx90a-insts");
    SmallPtrSet<const MachineBasicBlock *, 8> Wanted;
    for (const MachineBasicBlock &Block : Function)
      if (mayHavePair(Block, MovesPairs))
        Wanted.insert(&Block);
    if (Wanted.empty())
      return false;
    Bridge Handed(Function, [&](const MachineBasicBlock &Block) { return Wanted.contains(&Block); });
    return run(Handed, eqmir_pair_registers).value_or(false);
  }

  /// Whether two like 32-bit instructions write the halves of an aligned pair. Most blocks are spared the call.
  static bool mayHavePair(const MachineBasicBlock &Block, bool MovesPairs) {
    const TargetSubtargetInfo &Subtarget = Block.getParent()->getSubtarget();
    SmallDenseMap<unsigned, const MachineInstr *, 32> Writers;
    for (const MachineInstr &Instr : Block) {
      if (Instr.getDesc().getNumDefs() != 1 || Instr.getDesc().getNumOperands() > 3 || Instr.mayLoad())
        continue;
      const StringRef Name = Subtarget.getInstrInfo()->getName(Instr.getOpcode());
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

RegisterPass<FoldOperands> Registration("eqmir", "eqmir e-graph optimizer");
RegisterPass<PairRegisters> PairRegistration("eqmir-pairs", "eqmir pairing of allocated registers");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  FoldOperands::Count = 0;
  if (!isEnabled(Machine) || !Machine.getTargetTriple().isAMDGCN())
    return;
  replacePass(*Config, StockPass, &FoldOperands::ID);
  Config->insertPass(passNamed("postrapseudos"), &PairRegisters::ID);
});

} // namespace

bool isOptimized(const MachineFunction &Function) { return Optimized == &Function; }

} // namespace eqmir
