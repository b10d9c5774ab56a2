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

/// The library's `AccessFlags` are LLVM's own, and one more.
constexpr uint16_t SharedFlags = 0x3f, Atomic = 0x40;
static_assert(MachineMemOperand::MOVolatile == 4 && MachineMemOperand::MOInvariant == 32);

constexpr unsigned MaxClasses = 64;

/// A scope that is declared inside a loop says nothing about two of its iterations.
bool declaresScopeInLoop(const Function &Source) {
  auto Declares = [](const BasicBlock *Block) { return any_of(*Block, [](const Instruction &Each) { return isa<NoAliasScopeDeclInst>(Each); }); };
  for (auto Part = scc_begin(&Source); !Part.isAtEnd(); ++Part)
    if (Part.hasCycle() && any_of(*Part, Declares))
      return true;
  return false;
}

bool isConstantPool(const MachineMemOperand &Access) { return Access.getPseudoValue() && Access.getPseudoValue()->isConstantPool(); }

} // namespace

RawAccess describeAccess(const MachineMemOperand &Access) {
  const LocationSize Size = Access.getSize();
  RawAccess Raw{};
  Raw.Flags = (Access.getFlags() & SharedFlags) | (Access.isAtomic() ? Atomic : 0);
  Raw.AlignmentLog2 = Log2(Access.getAlign());
  Raw.NamesPointer = !Access.getPointerInfo().V.isNull();
  Raw.AddressSpace = Access.getAddrSpace();
  Raw.Bytes = Size.hasValue() && !Size.isScalable() && Size.getValue() < None ? uint32_t(Size.getValue()) : None;
  Raw.Within = isConstantPool(Access) ? ObjectKind::ConstantPool : ObjectKind::Unknown;
  return Raw;
}

MachineMemOperand *changeAccess(MachineFunction &Function, const MachineMemOperand &Old, const RawAccess &New) {
  const bool KeepsPointer = New.NamesPointer || isConstantPool(Old);
  const auto Flags = MachineMemOperand::Flags((Old.getFlags() & ~SharedFlags) | (New.Flags & SharedFlags));
  const LLT Type = New.Bytes == describeAccess(Old).Bytes ? Old.getMemoryType() : LLT::scalar(8 * New.Bytes);
  return Function.getMachineMemOperand(KeepsPointer ? Old.getPointerInfo() : MachinePointerInfo(New.AddressSpace), Flags, Type,
                                       KeepsPointer ? Old.getBaseAlign() : Align(1ull << New.AlignmentLog2), AAMDNodes(), nullptr,
                                       Old.getSyncScopeID(), Old.getSuccessOrdering(), Old.getFailureOrdering());
}

AliasFacts::AliasFacts(const MachineFunction &Function) {
  // Classes may run out, so the accesses of inner loops get theirs first.
  SmallVector<AAMDNodes> All;
  for (const bool InLoops : {true, false})
    for (const MachineBasicBlock &Block : Function)
      if (Block.isSuccessor(&Block) == InLoops)
        for (const MachineInstr &Instr : Block)
          for (const MachineMemOperand *Access : Instr.memoperands())
            if (Access->getAAInfo() && All.size() < MaxClasses && Classes.try_emplace(Access->getAAInfo(), All.size()).second)
              All.push_back(Access->getAAInfo());
  Apart.resize(All.size());
  if (All.size() < 2)
    return;

  // Only metadata is asked, since a pointer's value would be that of one iteration.
  const llvm::Function &Source = Function.getFunction();
  const TargetLibraryInfoImpl Library(Function.getTarget().getTargetTriple());
  const TargetLibraryInfo LibraryInfo(Library);
  TypeBasedAAResult Types(Source.hasFnAttribute(Attribute::SanitizeType));
  ScopedNoAliasAAResult Scopes;
  AAResults Oracle(LibraryInfo);
  Oracle.addAAResult(Types);
  if (!declaresScopeInLoop(Source))
    Oracle.addAAResult(Scopes);
  for (unsigned First = 0; First < All.size(); ++First)
    for (unsigned Second = 0; Second < First; ++Second)
      if (Oracle.isNoAlias(MemoryLocation::getBeforeOrAfter(&Source, All[First]), MemoryLocation::getBeforeOrAfter(&Source, All[Second]))) {
        Apart[First] |= 1ull << Second;
        Apart[Second] |= 1ull << First;
      }
}

void AliasFacts::add(const MachineMemOperand &Access, RawAccess &Raw) {
  if (const auto Class = Classes.find(Access.getAAInfo()); Class != Classes.end()) {
    Raw.OwnClass = 1ull << Class->second;
    Raw.ApartClasses = Apart[Class->second];
  }
  SmallVector<const Value *, 2> Found;
  if (Access.getValue())
    getUnderlyingObjects(Access.getValue(), Found);
  if (Found.size() != 1)
    return;
  Raw.Object = Objects.try_emplace(Found[0], Objects.size()).first->second;
  if (isIdentifiedFunctionLocal(Found[0]))
    Raw.Within = ObjectKind::Private;
  else if (isa<GlobalVariable>(Found[0]))
    Raw.Within = ObjectKind::Global;
  else if (isa<Argument>(Found[0]))
    Raw.Within = ObjectKind::Argument;
}

} // namespace eqmir
