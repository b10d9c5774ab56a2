// Runs just before spirv-prelegalizer, which stays: it fills a type registry that only LLVM can reach.
#include "pass.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace eqmir {

/// plugin/src/spirv.rs has the same structure, and its meaning.
struct Generics {
  Slice<Text> Types, Symbols;
  void *Context;
  void (*AddRegister)(void *Context, Text Type);
  uint32_t (*AddSymbol)(void *Context, Text Spelling);
};

extern "C" Verdict eqmir_simplify_spirv(const RawFunction *, const RawOptions *, const Host *, const Generics *);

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

struct Simplify : MachineFunctionPass {
  static inline char ID;
  Simplify() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  // Even an optnone function needs its odd widths masked, so none is skipped here.
  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isSelected(Function))
      return false;
    Bridge Handed(Function);
    const MachineRegisterInfo &Registers = Function.getRegInfo();
    std::vector<std::string> Types(Registers.getNumVirtRegs()), Symbols;
    for (auto [Index, Words] : enumerate(Types))
      if (LLT Type = Registers.getType(Register::index2VirtReg(Index)); Type.isValid())
        raw_string_ostream(Words) << Type;
    transform(Handed.Symbols, std::back_inserter(Symbols), spell);

    const std::vector<Text> TypeTexts(Types.begin(), Types.end()), SymbolTexts(Symbols.begin(), Symbols.end());
    thread_local Generics Current;
    Current = {TypeTexts, SymbolTexts, &Handed, addRegister, addSymbol};
    return run(Handed, [](const RawFunction *Input, const RawOptions *Options, const Host *Callbacks) {
             return eqmir_simplify_spirv(Input, Options, Callbacks, &Current);
           }).value_or(false);
  }
};

RegisterPass<Simplify> Registration("eqmir-spirv", "eqmir e-graph optimizer for SPIR-V");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  const Triple &Target = Machine.getTargetTriple();
  if (isEnabled(Machine) && Target.isSPIRV() && !Target.isSPIRVLogical())
    Config->insertPass(passNamed("spirv-prelegalizer-combiner"), &Simplify::ID);
});

} // namespace
} // namespace eqmir
