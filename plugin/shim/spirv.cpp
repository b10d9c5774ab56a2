// Runs just before spirv-prelegalizer, which stays: it fills a type registry that only LLVM can reach.
#include "pass.h"

#include "llvm/ADT/SmallSet.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace eqmir {

/// plugin/src/spirv.rs has the same structure, and its meaning.
struct Generics {
  Slice<Text> Types, Symbols;
  void *Context;
  void (*AddRegister)(void *Context, Text Type);
  uint32_t (*AddSymbol)(void *Context, Text Spelling);
  void (*TellMasking)(void *Context, Text Refusal);
};

using GenericEntry = Verdict(const RawFunction *, const RawOptions *, const Host *, const Generics *);
extern "C" GenericEntry eqmir_simplify_spirv, eqmir_mask_spirv;

namespace {

/// An operand as MIR spells it, or nothing if Rust need not read it.
std::string spell(const MachineOperand &Operand) {
  std::string Words;
  raw_string_ostream Out(Words);
  if (Operand.isCImm()) {
    Out << *Operand.getCImm();
  } else if (Operand.isIntrinsicID()) {
    Out << "intrinsic(@" << Intrinsic::getBaseName(Operand.getIntrinsicID()) << ")";
  } else if (Operand.isPredicate() && CmpInst::isIntPredicate(CmpInst::Predicate(Operand.getPredicate()))) {
    Out << "intpred(" << CmpInst::getPredicateName(CmpInst::Predicate(Operand.getPredicate())) << ")";
  } else if (Operand.isMetadata() && isa<MDTuple>(Operand.getMetadata()) && Operand.getMetadata()->getNumOperands() == 1) {
    auto *Value = mdconst::dyn_extract_or_null<PoisonValue>(Operand.getMetadata()->getOperand(0));
    if (Value && Value->getType()->isIntOrIntVectorTy())
      Out << "!{" << *Value->getType() << " poison}";
  }
  return Words;
}

/// The inverse of `spell`.
MachineOperand parse(StringRef Words, const Module &Within) {
  SMDiagnostic Error;
  if (Words.consume_front("intrinsic(@"))
    return MachineOperand::CreateIntrinsicID(Intrinsic::lookupIntrinsicID(Words.drop_back()));
  if (Words.consume_front("intpred("))
    for (CmpInst::Predicate Each : ICmpInst::predicates())
      if (CmpInst::getPredicateName(Each) == Words.drop_back())
        return MachineOperand::CreatePredicate(Each);
  bool IsNode = Words.consume_front("!{");
  Constant *Value = parseConstantValue(Words.drop_back(IsNode).str(), Error, Within);
  if (Value && IsNode)
    return MachineOperand::CreateMetadata(MDNode::get(Within.getContext(), ConstantAsMetadata::get(Value)));
  if (auto *Integer = dyn_cast_or_null<ConstantInt>(Value))
    return MachineOperand::CreateCImm(Integer);
  reportFatalInternalError("eqmir: cannot make the operand '" + Words + "'");
}

/// `s32`, `p1` or `<4 x s32>`
LLT parseType(StringRef Words, const DataLayout &Layout) {
  unsigned Lanes = 1, Number = 0;
  if (Words.consume_front("<") && !Words.consumeInteger(10, Lanes))
    Words.consume_front(" x ");
  bool IsPointer = Words.starts_with("p");
  Words = Words.substr(1);
  Words.consumeInteger(10, Number);
  LLT Element = IsPointer ? LLT::pointer(Number, Layout.getPointerSizeInBits(Number)) : LLT::scalar(Number);
  return Lanes == 1 ? Element : LLT::fixed_vector(Lanes, Element);
}

void addRegister(void *Context, Text Type) {
  MachineFunction &Function = static_cast<Bridge *>(Context)->Function;
  Function.getRegInfo().createGenericVirtualRegister(parseType({Type.Data, Type.Size}, Function.getDataLayout()));
}

uint32_t addSymbol(void *Context, Text Spelling) {
  Bridge &Handed = *static_cast<Bridge *>(Context);
  Handed.Symbols.push_back(parse({Spelling.Data, Spelling.Size}, *Handed.Function.getFunction().getParent()));
  return Handed.Symbols.size() - 1;
}

/// The odd widths of the function that is being compiled, and why they were not masked, if they were not.
struct OddWidths {
  SmallSet<unsigned, 4> Widths;
  std::string Refusal;
};
thread_local OddWidths Odd;

void tellMasking(void *, Text Refusal) { Odd.Refusal.assign(Refusal.Data, Refusal.Size); }

template <GenericEntry *Rust> bool rewrite(MachineFunction &Function) {
  Bridge Handed(Function);
  const MachineRegisterInfo &Registers = Function.getRegInfo();
  std::vector<std::string> Types(Registers.getNumVirtRegs()), Symbols;
  for (auto [Index, Words] : enumerate(Types))
    if (LLT Type = Registers.getType(Register::index2VirtReg(Index)); Type.isValid())
      raw_string_ostream(Words) << Type;
  transform(Handed.Symbols, std::back_inserter(Symbols), spell);

  const std::vector<Text> TypeTexts(Types.begin(), Types.end()), SymbolTexts(Symbols.begin(), Symbols.end());
  thread_local Generics Current;
  Current = {TypeTexts, SymbolTexts, &Handed, addRegister, addSymbol, tellMasking};
  return run(Handed, [](const RawFunction *Input, const RawOptions *Options, const Host *Callbacks) {
           return Rust(Input, Options, Callbacks, &Current);
         }).value_or(false);
}

struct Simplify : MachineFunctionPass {
  static inline char ID;
  Simplify() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  // Odd widths need their masks at -O0 and under optnone too, and whatever became of simplifying.
  bool runOnMachineFunction(MachineFunction &Function) override {
    Odd = {};
    if (!isSelected(Function))
      return false;
    const bool IsSimplified = isEnabled(Function.getTarget()) && rewrite<eqmir_simplify_spirv>(Function);
    const MachineRegisterInfo &Registers = Function.getRegInfo();
    for (unsigned Index : seq(Registers.getNumVirtRegs())) {
      const Register Each = Register::index2VirtReg(Index);
      const unsigned Bits = Registers.getType(Each).isValid() ? Registers.getType(Each).getScalarSizeInBits() : 1;
      if (!Registers.def_empty(Each) && !is_contained({1u, 8u, 16u, 32u, 64u, 128u}, Bits))
        Odd.Widths.insert(Bits);
    }
    if (Odd.Widths.empty())
      return IsSimplified;
    Odd.Refusal = ("in function `" + Function.getName() + "`: its odd widths could not be masked").str();
    return rewrite<eqmir_mask_spirv>(Function) || IsSimplified;
  }
};

/// Stops at odd widths that have no masks. It follows LLVM's pass, since only the types that this has declared show
/// whether an extension lets them stay as they are.
struct CheckWidths : MachineFunctionPass {
  static inline char ID;
  CheckWidths() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (Odd.Refusal.empty())
      return false;
    const TargetInstrInfo &Opcodes = *Function.getSubtarget().getInstrInfo();
    for (const MachineBasicBlock &Block : Function)
      for (const MachineInstr &Instr : Block)
        if (Opcodes.getName(Instr.getOpcode()) == "OpTypeInt")
          Odd.Widths.erase(Instr.getOperand(1).getImm());
    if (!Odd.Widths.empty())
      Function.getFunction().getContext().diagnose(
          DiagnosticInfoGeneric("eqmir: " + Odd.Refusal + ", and LLVM's code for it would be wrong\n"
                                "  hint: use 8, 16, 32 or 64 bits, or the extension SPV_ALTERA_arbitrary_precision_integers"));
    return false;
  }
};

RegisterPass<Simplify> Registration("eqmir-spirv", "eqmir e-graph optimizer for SPIR-V");
RegisterPass<CheckWidths> WidthsRegistration("eqmir-spirv-widths", "eqmir check of SPIR-V's odd widths");

PipelineHook Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  const Triple &Target = Machine.getTargetTriple();
  if (isDisabled() || !Target.isSPIRV() || Target.isSPIRVLogical())
    return;
  Config->insertPass(passNamed("spirv-prelegalizer-combiner"), &Simplify::ID);
  Config->insertPass(passNamed("spirv-prelegalizer"), &CheckWidths::ID);
});

} // namespace
} // namespace eqmir
