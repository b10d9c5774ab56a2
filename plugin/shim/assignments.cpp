#include "assignments.h"
#include "versions.h"

#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace eqmir {

Assignments::Assignments(MachineFunction &Function, LiveIntervals &Intervals, VirtRegMap &Map)
    : Function(Function), Registers(Function.getRegInfo()), Info(*Registers.getTargetRegisterInfo()), Intervals(Intervals), Map(Map) {
  const auto Classes = classesOf(Info);
  Words = *find_if(Classes, [&](const TargetRegisterClass *Class) { return StringRef(Info.getRegClassName(Class)) == "VGPR_32"; });
  for (unsigned Index = 0; Index < Registers.getNumVirtRegs(); ++Index) {
    const Register Reg = Register::index2VirtReg(Index);
    if (Registers.reg_nodbg_empty(Reg) || !Map.hasPhys(Reg))
      continue;
    const std::optional<unsigned> First = number(Map.getPhys(Reg));
    if (!First) {
      Count = 0;
      return;
    }
    Count = std::max<unsigned>(Count, *First + divideCeil(bitsOf(Reg), 32));
    Members.push_back(Reg);
  }
}

/// The number of the VGPR that a register starts in.
std::optional<unsigned> Assignments::number(MCRegister Reg) const {
  const unsigned Number = (Info.getEncodingValue(Reg) - Info.getEncodingValue(Words->getRegister(0))) % Words->getNumRegs();
  return Info.regsOverlap(Reg, Words->getRegister(Number)) ? std::optional(Number) : std::nullopt;
}

unsigned Assignments::bitsOf(Register Reg) const { return Info.getRegSizeInBits(*Registers.getRegClass(Reg)); }

MCRegister Assignments::placeOf(const MachineOperand &Operand) const {
  const MCRegister Whole = Operand.getReg().isVirtual() ? Map.getPhys(Operand.getReg()) : Operand.getReg().asMCReg();
  return Whole && Operand.getSubReg() ? Info.getSubReg(Whole, Operand.getSubReg()) : Whole;
}

void Assignments::describe(Bridge &Handed) const {
  DenseMap<Register, SmallVector<uint32_t, 1>> Partners;
  for (const MachineBasicBlock &Block : Function)
    for (const MachineInstr &Instr : Block.instrs()) {
      if (!Instr.isCopy() || !placeOf(Instr.getOperand(0)) || placeOf(Instr.getOperand(0)) != placeOf(Instr.getOperand(1)))
        continue;
      const Register To = Instr.getOperand(0).getReg(), From = Instr.getOperand(1).getReg();
      Partners[To.isVirtual() ? To : From].push_back(To.isVirtual() && From.isVirtual() ? From.virtRegIndex() : None);
    }
  // The lanes of a word's halves are neighbours, but which is the low one differs.
  unsigned LowIndex = 1;
  while (StringRef(Info.getSubRegIndexName(LowIndex)) != "lo16")
    ++LowIndex;
  for (Register Reg : Members) {
    const auto Own = Partners.lookup(Reg);
    Handed.Assignments.push_back({Reg.virtRegIndex(), *number(Map.getPhys(Reg)), 0, uint32_t(Own.size())});
    append_range(Handed.Partners, Own);
    addVirtual(Handed, Reg, Info.getSubRegIndexLaneMask(LowIndex).getAsInteger() & 3);
  }
  for (unsigned Number = 0; Number < Count; ++Number)
    addPhysical(Handed, Number);
}

/// To the last assignment.
void Assignments::addSegments(Bridge &Handed, const LiveRange &Range, unsigned Word, unsigned Halves) const {
  const SlotIndex Zero = Intervals.getSlotIndexes()->getZeroIndex();
  for (const LiveRange::Segment &Each : Range)
    if (Halves) {
      Handed.Segments.push_back({uint16_t(Word), uint16_t(Halves), uint32_t(Zero.distance(Each.start)), uint32_t(Zero.distance(Each.end))});
      ++Handed.Assignments.back().Segments;
    }
}

void Assignments::addVirtual(Bridge &Handed, Register Reg, uint64_t LowHalf) const {
  const LiveInterval &Interval = Intervals.getInterval(Reg);
  const bool IsHigh = Info.getEncodingValue(Map.getPhys(Reg)) != Info.getEncodingValue(Words->getRegister(*number(Map.getPhys(Reg))));
  for (unsigned Word = 0; Word < divideCeil(bitsOf(Reg), 32); ++Word) {
    if (!Interval.hasSubRanges())
      addSegments(Handed, Interval, Word, bitsOf(Reg) == 16 ? 1 + IsHigh : 3);
    for (const LiveInterval::SubRange &Part : Interval.subranges()) {
      const uint64_t Lanes = Part.LaneMask.getAsInteger() >> 2 * Word & 3;
      addSegments(Handed, Part, Word, Lanes == 3 || Lanes == 0 ? Lanes : Lanes == LowHalf ? 1 : 2);
    }
  }
}

/// What the code names itself, and what is reserved.
void Assignments::addPhysical(Bridge &Handed, unsigned Number) const {
  const MCRegister Reg = Words->getRegister(Number);
  SlotIndexes &Indexes = *Intervals.getSlotIndexes();
  Handed.Assignments.push_back({None, Number, 0, 0});
  if (Registers.isReserved(Reg)) {
    Handed.Segments.push_back({0, 3, 0, uint32_t(Indexes.getZeroIndex().distance(Indexes.getLastIndex()))});
    ++Handed.Assignments.back().Segments;
  }
  for (auto [Half, Unit] : enumerate(Info.regunits(Reg)))
    addSegments(Handed, Intervals.getRegUnit(Unit), 0, 1 << Half);
  if (!Handed.Assignments.back().Segments)
    Handed.Assignments.pop_back();
}

bool Assignments::apply(ArrayRef<RawAssignment> New, LiveRegMatrix &Matrix) {
  using Places = std::vector<std::pair<Register, MCRegister>>;
  Places Moves, Back;
  for (auto [Reg, Raw] : zip(Members, New)) {
    const MCRegister Old = Map.getPhys(Reg);
    const unsigned Encoding = Info.getEncodingValue(Old) + Raw.First - *number(Old);
    const TargetRegisterClass &Class = *Registers.getRegClass(Reg);
    const auto Found = find_if(Class, [&](MCPhysReg Each) { return Info.getEncodingValue(Each) == Encoding; });
    if (Found == Class.end() || Registers.isReserved(*Found))
      return false;
    if (*Found != Old) {
      Moves.emplace_back(Reg, *Found);
      Back.emplace_back(Reg, Old);
    }
  }
  auto Assign = [&](const Places &All, bool IsChecked) {
    for (auto [Reg, Place] : All)
      if (Map.hasPhys(Reg))
        Matrix.unassign(Intervals.getInterval(Reg));
    Matrix.invalidateVirtRegs();
    for (auto [Reg, Place] : All) {
      if (IsChecked && Matrix.checkInterference(Intervals.getInterval(Reg), Place) != LiveRegMatrix::IK_Free)
        return false;
      Matrix.assign(Intervals.getInterval(Reg), Place);
    }
    return true;
  };
  if (Assign(Moves, true))
    return true;
  Assign(Back, false);
  return false;
}

} // namespace eqmir
