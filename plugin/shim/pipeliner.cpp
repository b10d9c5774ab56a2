// Takes the place of LLVM's software pipeliner on ARM.
#include "pass.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

extern "C" eqmir::Verdict eqmir_pipeline(const eqmir::RawFunction *, const eqmir::RawOptions *, const eqmir::Host *);

namespace eqmir {
namespace {

constexpr StringLiteral StockPass = "pipeliner";

enum class Expander { Cheapest, Classic, Peel, Mve };
constexpr StringLiteral ExpanderNames[] = {"", "classic", "peel", "mve"};

cl::opt<Expander> Forced("eqmir-expander", cl::desc("Pipeline every loop that this expander can take"),
                         cl::values(clEnumValN(Expander::Classic, "classic", "Prologues, a kernel and shared epilogues"),
                                    clEnumValN(Expander::Peel, "peel", "Copies peeled from the kernel"),
                                    clEnumValN(Expander::Mve, "mve", "An unrolled kernel and a remainder loop")));

bool isStockEnabled() {
  auto *Option = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("enable-pipeliner"));
  return !Option || *Option;
}

/// Whether `#pragma clang loop pipeline(disable)` is on the loop of this one block.
bool isExcluded(const MachineBasicBlock &Block) {
  const BasicBlock *Source = Block.getBasicBlock();
  MDNode *Loop = Source && Source->getTerminator() ? Source->getTerminator()->getMetadata(LLVMContext::MD_loop) : nullptr;
  return Loop && findOptionMDForLoopID(Loop, "llvm.loop.pipeline.disable");
}

/// What holds for an access in every iteration, as plugin/src/pipeline.rs reads it.
std::string describeMemory(const MachineInstr &Instr, DenseMap<const Value *, unsigned> &Numbers) {
  if (!Instr.hasOneMemOperand() || Instr.memoperands()[0]->isVolatile() || Instr.memoperands()[0]->isAtomic())
    return "ordered";
  const MachineMemOperand &Access = *Instr.memoperands()[0];
  if (Access.getPseudoValue() && Access.getPseudoValue()->isConstantPool())
    return "constant";
  SmallVector<const Value *, 2> Objects;
  if (Access.getValue())
    getUnderlyingObjects(Access.getValue(), Objects);
  if (Objects.size() != 1)
    return "anywhere";
  const Value *Object = Objects[0];
  std::string Number = std::to_string(Numbers.try_emplace(Object, Numbers.size()).first->second);
  if (isIdentifiedFunctionLocal(Object))
    return "private:" + Number;
  return isa<GlobalVariable>(Object) ? "global:" + Number : isa<Argument>(Object) ? "argument:" + Number : "anywhere";
}

/// Later passes would compare IR pointers as if all instructions of a block were from one iteration.
void forgetPointers(MachineInstr &Instr) {
  MachineFunction &Function = *Instr.getMF();
  SmallVector<MachineMemOperand *, 2> Weakened;
  for (MachineMemOperand *Old : Instr.memoperands())
    Weakened.push_back(Old->getPseudoValue() && Old->getPseudoValue()->isConstantPool()
                           ? Old
                           : Function.getMachineMemOperand(MachinePointerInfo(Old->getAddrSpace()), Old->getFlags(),
                                                           Old->getMemoryType(), Old->getAlign(), AAMDNodes(), nullptr,
                                                           Old->getSyncScopeID(), Old->getSuccessOrdering(),
                                                           Old->getFailureOrdering()));
  Instr.setMemRefs(Function, Weakened);
}

/// Returns whether the function changed, or nothing if Rust does not support its CPU.
std::optional<bool> pipeline(MachineFunction &Function) {
  Bridge Handed(Function);
  DenseMap<const Value *, unsigned> Numbers;
  std::string Memory, Excluded;
  for (const MachineInstr *Instr : Handed.Originals)
    Memory += (Instr->getParent()->isSuccessor(Instr->getParent()) ? describeMemory(*Instr, Numbers) : "ordered") + " ";
  for (const MachineBasicBlock &Block : Function)
    Excluded += isExcluded(Block) ? '1' : '0';
  Handed.addAttribute("pipeline.memory", Memory);
  Handed.addAttribute("pipeline.excluded", Excluded);
  Handed.addAttribute("pipeline.expander", ExpanderNames[unsigned(Forced.getValue())]);

  const int OldBlocks = Function.getNumBlockIDs();
  std::optional<bool> Changed = run(Handed, eqmir_pipeline);
  for (MachineBasicBlock &Block : Function)
    if (Block.getNumber() >= OldBlocks)
      for (MachineInstr &Instr : Block)
        forgetPointers(Instr);
  return Changed;
}

struct Pipeliner : MachineFunctionPass {
  static inline char ID;
  /// For the functions that are left to LLVM. We ask for the analyses that it needs.
  std::unique_ptr<Pass> Stock{Pass::createPass(passNamed(StockPass))};
  Pipeliner() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<MachineLoopInfoWrapperPass>();
    Stock->getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!Function.getSubtarget().enableMachinePipeliner() || !isStockEnabled() ||
        getAnalysis<MachineLoopInfoWrapperPass>().getLI().empty())
      return false;
    if (isSelected(Function)) {
      if (skipFunction(Function.getFunction()))
        return false;
      if (std::optional<bool> Changed = pipeline(Function))
        return *Changed;
    }
    if (!Stock->getResolver())
      Stock->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
    AnalysisUsage Usage;
    Stock->getAnalysisUsage(Usage);
    Stock->getResolver()->clearAnalysisImpls();
    for (AnalysisID Needed : Usage.getRequiredSet())
      Stock->getResolver()->addAnalysisImplsPair(Needed, getResolver()->findImplPass(Needed));
    return runStockPass(*Stock, Function);
  }
};

RegisterPass<Pipeliner> Registration("eqmir-pipeliner", "eqmir software pipeliner");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isEnabledOnArm(Machine))
    replacePass(*Config, StockPass, &Pipeliner::ID);
});

} // namespace
} // namespace eqmir
