#include "alias.h"

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ScopedNoAliasAA.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace eqmir {
namespace {

/// Rust looks at no longer loop, and pairs grow with the square.
constexpr unsigned MaxInstructions = 512;

/// The one object that an access stays within.
std::string describeObject(const MachineInstr &Instr, DenseMap<const Value *, unsigned> &Numbers) {
  if (!Instr.hasOneMemOperand() || Instr.memoperands()[0]->isVolatile() || Instr.memoperands()[0]->isAtomic())
    return "ordered";
  const MachineMemOperand &Access = *Instr.memoperands()[0];
  // In an arm it may be joined with a store of the other arm, and take on the alignment of that.
  const LocationSize Size = Access.getSize();
  if (Access.isStore() && !Instr.getParent()->isSuccessor(Instr.getParent()) &&
      (!Size.hasValue() || Access.getAlign().value() < std::min<uint64_t>(Size.getValue().getKnownMinValue(), 4)))
    return "ordered";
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

/// A scope that is declared inside a loop says nothing about two of its iterations.
bool declaresScopeInLoop(const Function &Source) {
  auto Declares = [](const BasicBlock *Block) { return any_of(*Block, [](const Instruction &Each) { return isa<NoAliasScopeDeclInst>(Each); }); };
  for (auto Part = scc_begin(&Source); !Part.isAtEnd(); ++Part)
    if (Part.hasCycle() && any_of(*Part, Declares))
      return true;
  return false;
}

/// Type-based and scoped facts. They look at no pointer, whose value would be that of one iteration.
class Metadata {
  const Function &Source;
  TargetLibraryInfoImpl Library;
  TargetLibraryInfo LibraryInfo{Library};
  TypeBasedAAResult Types;
  ScopedNoAliasAAResult Scopes;
  AAResults All{LibraryInfo};

public:
  explicit Metadata(const MachineFunction &Function)
      : Source(Function.getFunction()), Library(Function.getTarget().getTargetTriple()),
        Types(Source.hasFnAttribute(Attribute::SanitizeType)) {
    All.addAAResult(Types);
    if (!declaresScopeInLoop(Source))
      All.addAAResult(Scopes);
  }

  bool areApart(const MachineInstr &First, const MachineInstr &Second) {
    auto Place = [&](const MachineInstr &Instr) { return MemoryLocation::getBeforeOrAfter(&Source, Instr.memoperands()[0]->getAAInfo()); };
    return First.hasOneMemOperand() && Second.hasOneMemOperand() && All.isNoAlias(Place(First), Place(Second));
  }
};

} // namespace

std::string describeAccesses(const Bridge &Handed) {
  DenseMap<const Value *, unsigned> Numbers;
  Metadata Facts(Handed.Function);
  std::string Words;
  for (const MachineInstr *Instr : Handed.Originals) {
    const MachineBasicBlock &Block = *Instr->getParent();
    Words += describeObject(*Instr, Numbers);
    if (Instr->mayStore() && Block.isSuccessor(&Block) && !Block.sizeWithoutDebugLargerThan(MaxInstructions))
      for (auto [Position, Other] : enumerate(Block.instrs()))
        if (Facts.areApart(*Instr, Other))
          Words += "," + std::to_string(Position);
    Words += " ";
  }
  return Words;
}

} // namespace eqmir
