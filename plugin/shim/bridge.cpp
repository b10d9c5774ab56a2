#include "bridge.h"
#include "alias.h"
#include "promises.h"
#include "versions.h"

#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace eqmir {
namespace {

/// eqmir's `RegFlags`.
enum : uint16_t { Def = 1, Implicit = 2, Internal = 4, Dead = 8, Killed = 16, Undef = 32, EarlyClobber = 64, Renamable = 128, Debug = 256 };

/// Few functions have more operands than this for each instruction.
constexpr size_t UsualOperands = 7;

constexpr uint32_t BundleFlags = MachineInstr::BundledPred | MachineInstr::BundledSucc;

/// The name that IR text gives a convention, for those that decide how a function starts.
StringRef conventionName(CallingConv::ID Convention) {
  const std::pair<CallingConv::ID, StringRef> Names[] = {
      {CallingConv::AMDGPU_KERNEL, "amdgpu_kernel"},
      {CallingConv::AMDGPU_VS, "amdgpu_vs"}, {CallingConv::AMDGPU_LS, "amdgpu_ls"},
      {CallingConv::AMDGPU_HS, "amdgpu_hs"}, {CallingConv::AMDGPU_ES, "amdgpu_es"},
      {CallingConv::AMDGPU_GS, "amdgpu_gs"}, {CallingConv::AMDGPU_PS, "amdgpu_ps"},
      {CallingConv::AMDGPU_CS, "amdgpu_cs"}, {CallingConv::AMDGPU_CS_Chain, "amdgpu_cs_chain"},
      {CallingConv::AMDGPU_CS_ChainPreserve, "amdgpu_cs_chain_preserve"}};
  for (auto [Id, Name] : Names)
    if (Id == Convention)
      return Name;
  return "";
}

} // namespace

Bridge::Bridge(MachineFunction &Function, Facts Wanted, function_ref<bool(const MachineBasicBlock &)> IsWanted)
    : Function(Function), Names(Function.getTarget().getTarget(), Function.getSubtarget()),
      Respelt(respeltAttributes(Function.getFunction())) {
  for (Attribute Each : Function.getFunction().getAttributes().getFnAttrs())
    if (Each.isStringAttribute())
      Attributes.insert(Attributes.end(), {Each.getKindAsString(), Each.getValueAsString()});
    else if (Each.isEnumAttribute())
      Attributes.insert(Attributes.end(), {Attribute::getNameFromAttrKind(Each.getKindAsEnum()), StringRef("")});
  Attributes.insert(Attributes.end(), {StringRef("target-triple"), Function.getTarget().getTargetTriple().str(),
                                       StringRef("target-cpu"), Function.getSubtarget().getCPU(),
                                       StringRef("target-features"), Function.getSubtarget().getFeatureString(),
                                       StringRef("calling-convention"), conventionName(Function.getFunction().getCallingConv())});
  Attributes.insert(Attributes.end(), Respelt.begin(), Respelt.end());
  std::optional<AliasFacts> Aliasing;
  if (Wanted == Facts::WithAliasing)
    Aliasing.emplace(Function);
  const Promises Promised(Function.getFunction());

  const MachineRegisterInfo &Registers = Function.getRegInfo();
  const size_t Count = Function.getInstructionCount();
  Classes.reserve(Registers.getNumVirtRegs());
  Originals.reserve(Count);
  Instrs.reserve(Count);
  Operands.reserve(Count * UsualOperands);
  for (unsigned Index = 0; Index < Registers.getNumVirtRegs(); ++Index) {
    const TargetRegisterClass *Class = Registers.getRegClassOrNull(Register::index2VirtReg(Index));
    Classes.push_back(Class ? Names.word(Vocabulary::Class, Class->getID()) : None);
  }
  for (MachineBasicBlock &Block : Function) {
    BlockIds[&Block] = BlocksById.size();
    BlocksById.push_back(&Block);
  }
  for (MachineBasicBlock &Block : Function) {
    RawBlock Raw{BlockIds[&Block], 0, Block.succ_size(), 0, false};
    for (auto Edge = Block.succ_begin(); Edge != Block.succ_end(); ++Edge)
      Edges.push_back({BlockIds[*Edge], Block.getSuccProbability(Edge).getNumerator()});
    if (IsWanted && !IsWanted(Block)) {
      Blocks.push_back(Raw);
      continue;
    }
    for (const auto &LiveIn : Block.liveins_dbg()) {
      LiveIns.push_back(Names.word(Vocabulary::Register, LiveIn.PhysReg.id()));
      ++Raw.LiveIns;
    }
    for (MachineInstr &Instr : Block.instrs()) {
      bool IsFixed = Instr.getPreInstrSymbol() || Instr.getPostInstrSymbol() || Instr.peekDebugInstrNum();
      Instrs.push_back({Names.word(Vocabulary::Opcode, Instr.getOpcode()), Instr.getFlags() & ~uint32_t(MachineInstr::BundledSucc),
                        Instr.getNumOperands(), Instr.getNumMemOperands(), uint32_t(Originals.size()), IsFixed ? Link::Fixed : Link::Same});
      for (unsigned Index = 0; Index < Instr.getNumOperands(); ++Index)
        Operands.push_back(describe(Instr, Index));
      for (const MachineMemOperand *Access : Instr.memoperands()) {
        Accesses.push_back(describeAccess(*Access));
        Accesses.back().Promise = Promised.of(*Access);
        if (Aliasing)
          Aliasing->add(*Access, Accesses.back());
      }
      Originals.push_back(&Instr);
      ++Raw.Instrs;
    }
    Blocks.push_back(Raw);
  }
  Arguments = Promised.arguments();
  for (auto [Number, Symbol] : enumerate(Symbols))
    if (const std::optional<RawTable> Table = Promised.table(Symbol, Number))
      Tables.push_back(*Table);
}

RawFunction Bridge::raw() const {
  return {Function.getName(), Attributes, Words::all(), Classes, LiveIns, Blocks, Edges, Instrs, Operands, Accesses, Assembly, Assignments, Segments, Partners,
          Arguments, Tables};
}

RawOperand Bridge::describe(const MachineInstr &Instr, unsigned Index) {
  const MachineOperand &Operand = Instr.getOperand(Index);
  if (Operand.isReg()) {
    Register Reg = Operand.getReg();
    uint16_t Flags = Operand.isDef() * Def | Operand.isImplicit() * Implicit | Operand.isInternalRead() * Internal |
                     Operand.isDead() * Dead | Operand.isKill() * Killed | Operand.isUndef() * Undef |
                     Operand.isEarlyClobber() * EarlyClobber | Operand.isDebug() * Debug |
                     (Reg.isPhysical() && Operand.isRenamable()) * Renamable;
    uint32_t SubReg = Operand.getSubReg() ? Names.word(Vocabulary::SubReg, Operand.getSubReg()) : None;
    if (Reg.isVirtual())
      return {Kind::Virtual, Flags, SubReg, Reg.virtRegIndex()};
    return {Kind::Physical, Flags, SubReg, Names.word(Vocabulary::Register, Reg.id())};
  }
  if (Operand.isImm() && Instr.isOperandSubregIdx(Index))
    return {Kind::SubRegIndex, 0, None, Names.word(Vocabulary::SubReg, Operand.getImm())};
  if (Operand.isImm())
    return {Kind::Imm, 0, None, Operand.getImm()};
  if (Operand.isMBB() && !Operand.getTargetFlags())
    return {Kind::Block, 0, None, BlockIds[Operand.getMBB()]};
  auto [Entry, IsNew] = SymbolNumbers.try_emplace(Operand, Symbols.size());
  if (IsNew)
    Symbols.push_back(Operand);
  if (IsNew && Instr.isInlineAsm() && Operand.isSymbol()) {
    Assembly.resize(Entry->second, StringRef());
    Assembly.push_back(StringRef(Operand.getSymbolName()));
  }
  Kind Is = Operand.isFI() ? Kind::FrameIndex : Operand.isGlobal() ? Kind::Address : Operand.isRegMask() ? Kind::RegisterMask : Kind::Other;
  return {Is, 0, None, Entry->second};
}

MachineOperand Bridge::operand(const RawFunction &Result, const RawOperand &Raw) {
  switch (Raw.What) {
  case Kind::Virtual:
  case Kind::Physical:
    return MachineOperand::CreateReg(
        Raw.What == Kind::Virtual ? Register::index2VirtReg(Raw.Value) : Register(Names.number(Vocabulary::Register, Raw.Value, Result.Words)),
        Raw.Flags & Def, Raw.Flags & Implicit, Raw.Flags & Killed, Raw.Flags & Dead, Raw.Flags & Undef, Raw.Flags & EarlyClobber,
        Raw.Subreg == None ? 0 : Names.number(Vocabulary::SubReg, Raw.Subreg, Result.Words), Raw.Flags & Debug, Raw.Flags & Internal,
        Raw.Flags & Renamable);
  case Kind::Imm:
    return MachineOperand::CreateImm(Raw.Value);
  case Kind::SubRegIndex:
    return MachineOperand::CreateImm(Names.number(Vocabulary::SubReg, Raw.Value, Result.Words));
  case Kind::Block:
    return MachineOperand::CreateMBB(BlocksById[Raw.Value]);
  default:
    return Symbols[Raw.Value];
  }
}

/// Changes operands in place where it can, which keeps ties, bundles and call site information.
bool Bridge::update(MachineInstr &Instr, const RawFunction &Result, const RawInstr &Raw, const RawOperand *Raws) {
  if (Instr.getOpcode() != Names.number(Vocabulary::Opcode, Raw.Opcode, Result.Words) || Instr.getNumOperands() != Raw.Operands)
    return false;
  for (auto [Index, Old] : enumerate(Instr.operands())) {
    MachineOperand New = operand(Result, Raws[Index]);
    if (Old.isReg() && New.isReg() && Old.isDef() == New.isDef()) {
      Old.setReg(New.getReg());
      Old.setSubReg(New.getSubReg());
      Old.setIsUndef(New.isUndef());
      if (Old.isDef())
        Old.setIsEarlyClobber(New.isEarlyClobber());
      Old.isDef() ? Old.setIsDead(New.isDead()) : Old.setIsKill(New.isKill());
    } else if (New.isImm() && (Old.isImm() || (Old.isReg() && !Old.isTied()))) {
      Old.ChangeToImmediate(New.getImm());
    } else if (!Old.isIdenticalTo(New)) {
      return false;
    }
  }
  Instr.setFlags(Raw.Flags & ~BundleFlags);
  return true;
}

MachineInstr *Bridge::create(const RawFunction &Result, const RawInstr &Raw, const RawOperand *Raws) {
  const MachineInstr *Origin = Raw.Relation == Link::New ? nullptr : Originals[Raw.Origin];
  const MCInstrDesc &Desc = Function.getSubtarget().getInstrInfo()->get(Names.number(Vocabulary::Opcode, Raw.Opcode, Result.Words));
  MachineInstr *Instr = Function.CreateMachineInstr(Desc, Origin ? Origin->getDebugLoc() : DebugLoc(), /*NoImplicit=*/true);
  for (unsigned Index = 0; Index < Raw.Operands; ++Index)
    Instr->addOperand(Function, operand(Result, Raws[Index]));
  Instr->setFlags(Raw.Flags & ~BundleFlags);
  if (Origin && Raw.Relation != Link::Beside) {
    // A description has only some ties: an ARM instruction with a condition ties an implicit operand.
    if (Origin->getOpcode() == Instr->getOpcode() && Origin->getNumOperands() == Raw.Operands)
      for (unsigned Index = 0, Def; Index < Raw.Operands; ++Index)
        if (Origin->isRegTiedToDefOperand(Index, &Def) && Instr->getOperand(Index).isReg() && !Instr->getOperand(Index).isTied())
          Instr->tieOperands(Def, Index);
    Instr->cloneMemRefs(Function, *Origin);
    Instr->cloneInstrSymbols(Function, *Origin);
    Instr->setMMRAMetadata(Function, Origin->getMMRAMetadata());
  }
  return Instr;
}

void Bridge::applyControlFlow(const RawFunction &Result) {
  for (const RawBlock &Raw : Result.Blocks)
    while (BlocksById.size() <= Raw.Id) {
      BlocksById.push_back(Function.CreateMachineBasicBlock());
      Function.push_back(BlocksById.back());
    }
  const RawEdge *Edge = Result.Edges.Data;
  MachineBasicBlock *Previous = nullptr;
  for (const RawBlock &Raw : Result.Blocks) {
    MachineBasicBlock *Block = BlocksById[Raw.Id];
    if (Previous && !Previous->isLayoutSuccessor(Block))
      Block->moveAfter(Previous);
    Previous = Block;
    ArrayRef New(Edge, Raw.Edges);
    Edge += Raw.Edges;
    auto IsSame = [&](const RawEdge &Each, MachineBasicBlock *Old) { return BlocksById[Each.To] == Old; };
    if (std::equal(New.begin(), New.end(), Block->succ_begin(), Block->succ_end(), IsSame))
      continue;
    while (!Block->succ_empty())
      Block->removeSuccessor(Block->succ_begin());
    for (auto [To, Probability] : New)
      Block->addSuccessor(BlocksById[To], BranchProbability::getRaw(Probability));
    Block->normalizeSuccProbs();
  }
}

/// Their instructions have moved or gone, and only they still lead to one another.
void Bridge::eraseOtherBlocks(const RawFunction &Result) {
  for (const RawBlock &Raw : Result.Blocks)
    BlocksById[Raw.Id] = nullptr;
  erase(BlocksById, nullptr);
  for (MachineBasicBlock *Block : BlocksById)
    while (!Block->succ_empty())
      Block->removeSuccessor(Block->succ_begin());
  for (MachineBasicBlock *Block : BlocksById)
    if (!Block->hasAddressTaken())
      Block->eraseFromParent();
}

void Bridge::apply(const RawFunction &Result) {
  MachineRegisterInfo &Registers = Function.getRegInfo();
  for (auto [Index, Word] : enumerate(Result.Classes)) {
    if (Word == None)
      continue;
    const TargetRegisterClass *Class = Function.getSubtarget().getRegisterInfo()->getRegClass(Names.number(Vocabulary::Class, Word, Result.Words));
    if (Index < Registers.getNumVirtRegs())
      Registers.setRegClass(Register::index2VirtReg(Index), Class);
    else
      Registers.createVirtualRegister(Class);
  }
  applyControlFlow(Result);

  std::vector<MachineInstr *> Code;
  Code.reserve(Result.Instrs.Size);
  std::vector<bool> IsKept(Originals.size());
  const RawOperand *Raws = Result.Operands.Data;
  // An original may be kept for one result and copied for another, so its accesses change last.
  std::vector<std::pair<MachineInstr *, ArrayRef<RawAccess>>> NewAccesses;
  const RawAccess *NextAccess = Result.Accesses.Data;
  for (const RawInstr &Raw : Result.Instrs) {
    bool MayKeep = Raw.Relation != Link::New && Raw.Relation != Link::Beside && !IsKept[Raw.Origin];
    if (MayKeep && (Raw.Relation != Link::Changed || update(*Originals[Raw.Origin], Result, Raw, Raws))) {
      IsKept[Raw.Origin] = true;
      Code.push_back(Originals[Raw.Origin]);
    } else {
      Code.push_back(create(Result, Raw, Raws));
    }
    if (Raw.Relation != Link::Same && Raw.Relation != Link::Fixed)
      Rewritten.push_back(Code.back());
    if (Raw.Accesses)
      NewAccesses.emplace_back(Code.back(), ArrayRef(NextAccess, Raw.Accesses));
    Raws += Raw.Operands;
    NextAccess += Raw.Accesses;
  }
  for (auto [Instr, New] : NewAccesses) {
    SmallVector<MachineMemOperand *, 2> Changed;
    for (auto [Old, Each] : zip(Instr->memoperands(), New))
      Changed.push_back(changeAccess(Function, *Old, Each));
    Instr->setMemRefs(Function, Changed);
  }
  Assignments.assign(Result.Assignments.begin(), Result.Assignments.end());
  for (auto [Index, Instr] : enumerate(Originals))
    if (!IsKept[Index])
      Instr->eraseFromBundle();

  MachineInstr **Next = Code.data();
  for (const RawBlock &Raw : Result.Blocks) {
    MachineBasicBlock &Block = *BlocksById[Raw.Id];
    auto Cursor = Block.instr_begin();
    for (MachineInstr *Instr : ArrayRef(Next, Raw.Instrs))
      if (Cursor != Block.instr_end() && &*Cursor == Instr)
        ++Cursor;
      else
        Block.insert(Cursor, Instr->getParent() ? Instr->removeFromParent() : Instr);
    Next += Raw.Instrs;
  }
  eraseOtherBlocks(Result);
}

} // namespace eqmir
