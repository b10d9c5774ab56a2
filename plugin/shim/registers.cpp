// Has Rust pack the allocated VGPRs, where their gaps cost a kernel a wave.
#include "registers.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/CodeGen/LiveRegMatrix.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/CodeGen/VirtRegMap.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

#include <numeric>

using namespace llvm;

namespace eqmir {

/// plugin/src/recolour.rs has the same structures, and their meaning.
struct Group {
  uint32_t First, Words, Step, Ceiling;
};
struct Segment {
  uint32_t Group;
  uint16_t Word, Halves;
  uint32_t Start, End;
};

extern "C" bool eqmir_recolour(Group *, size_t, Segment *, size_t);

bool isFitted(const MachineFunction &Function) {
  return isOptimized(Function) && eqmir_register_steps().Size && !Function.getFrameInfo().hasCalls() &&
         !Function.getFrameInfo().hasTailCall() && !*Function.getRegInfo().getCalleeSavedRegs();
}

void tellOfRegisters(const MachineFunction &Function, const Twine &What) {
  if (wantsStats())
    errs() << "eqmir-registers: " << Function.getName() << ": " << What << "\n";
}

namespace {

/// The VGPRs of a function as Rust packs them.
class Packing {
public:
  Packing(MachineFunction &Function, LiveIntervals &Intervals, VirtRegMap &Map)
      : Function(Function), Registers(Function.getRegInfo()), Info(*Registers.getTargetRegisterInfo()), Intervals(Intervals), Map(Map) {
    auto IsWords = [&](const TargetRegisterClass *Class) { return StringRef(Info.getRegClassName(Class)) == "VGPR_32"; };
    Words = *find_if(Info.regclasses(), IsWords);
  }

  /// How many VGPRs the function has, or nothing if it has AGPRs too.
  std::optional<unsigned> count() {
    unsigned Count = 0;
    for (unsigned Index = 0; Index < Registers.getNumVirtRegs(); ++Index) {
      const Register Reg = Register::index2VirtReg(Index);
      if (Registers.reg_nodbg_empty(Reg) || !Map.hasPhys(Reg))
        continue;
      const std::optional<unsigned> First = number(Map.getPhys(Reg));
      if (!First)
        return std::nullopt;
      Count = std::max(Count, *First + wordsOf(Reg));
      Members.push_back(Reg);
    }
    return Count;
  }

  /// The new register of each that moves.
  std::vector<std::pair<Register, MCRegister>> solve(unsigned Count) {
    formGroups();
    for (Register Reg : Members)
      addSegments(Reg);
    for (unsigned Number = 0; Number < Count; ++Number)
      addFixed(Number);
    closeGaps();
    const std::vector<Group> Old = Groups;
    std::vector<std::pair<Register, MCRegister>> Moves;
    if (Segments.empty() || !eqmir_recolour(Groups.data(), Groups.size(), Segments.data(), Segments.size()))
      return Moves;
    for (Register Reg : Members) {
      const unsigned Own = GroupOf[Reg], Encoding = Info.getEncodingValue(Map.getPhys(Reg)) + Groups[Own].First - Old[Own].First;
      const TargetRegisterClass &Class = *Registers.getRegClass(Reg);
      const auto New = find_if(Class, [&](MCPhysReg Each) { return Info.getEncodingValue(Each) == Encoding; });
      if (New == Class.end() || Registers.isReserved(*New))
        return {};
      if (*New != Map.getPhys(Reg))
        Moves.emplace_back(Reg, *New);
    }
    return Moves;
  }

private:
  /// The number of the VGPR that a register starts in.
  std::optional<unsigned> number(MCRegister Reg) const {
    const unsigned Number = (Info.getEncodingValue(Reg) - Info.getEncodingValue(Words->getRegister(0))) % Words->getNumRegs();
    return Info.regsOverlap(Reg, Words->getRegister(Number)) ? std::optional(Number) : std::nullopt;
  }

  unsigned wordsOf(Register Reg) const { return divideCeil(Info.getRegSizeInBits(*Registers.getRegClass(Reg)), 32); }

  MCRegister placeOf(const MachineOperand &Operand) const {
    const MCRegister Whole = Operand.getReg().isVirtual() ? Map.getPhys(Operand.getReg()) : Operand.getReg().asMCReg();
    return Whole && Operand.getSubReg() ? Info.getSubReg(Whole, Operand.getSubReg()) : Whole;
  }

  /// A copy that allocation has made empty must stay so. The last set is of the physical registers, which cannot move.
  void formGroups() {
    const unsigned Physical = Registers.getNumVirtRegs();
    IntEqClasses Sets(Physical + 1);
    auto Index = [&](const MachineOperand &Operand) { return Operand.getReg().isVirtual() ? Operand.getReg().virtRegIndex() : Physical; };
    for (const MachineBasicBlock &Block : Function)
      for (const MachineInstr &Instr : Block.instrs())
        if (Instr.isCopy() && placeOf(Instr.getOperand(0)) && placeOf(Instr.getOperand(0)) == placeOf(Instr.getOperand(1)))
          Sets.join(Index(Instr.getOperand(0)), Index(Instr.getOperand(1)));
    DenseMap<unsigned, unsigned> Numbers;
    for (Register Reg : Members) {
      const unsigned Leader = Sets.findLeader(Reg.virtRegIndex()), First = *number(Map.getPhys(Reg));
      const auto [Entry, IsNew] = Numbers.try_emplace(Leader, Groups.size());
      if (IsNew)
        Groups.push_back({First, 0, Leader == Sets.findLeader(Physical) ? 0u : 1u, Words->getNumRegs()});
      Group &Own = Groups[GroupOf[Reg] = Entry->second];
      const unsigned End = std::max(Own.First + Own.Words, First + wordsOf(Reg));
      const StringRef Class = Info.getRegClassName(Registers.getRegClass(Reg));
      Own.First = std::min(Own.First, First);
      Own.Words = End - Own.First;
      Own.Step = Own.Step && Class.contains("Align2") ? 2 : Own.Step;
      Own.Ceiling = Class.contains("Lo128") ? 128 : Own.Ceiling;
    }
  }

  void add(const LiveRange &Range, unsigned Own, unsigned Word, unsigned Halves) {
    const Clock Time(Intervals);
    for (const LiveRange::Segment &Each : Range)
      if (Halves)
        Segments.push_back({Own, uint16_t(Word), uint16_t(Halves), Time(Each.start), Time(Each.end)});
  }

  void addSegments(Register Reg) {
    const LiveInterval &Interval = Intervals.getInterval(Reg);
    const unsigned Own = GroupOf[Reg], Number = *number(Map.getPhys(Reg)), First = Number - Groups[Own].First;
    const bool IsHalf = Info.getRegSizeInBits(*Registers.getRegClass(Reg)) == 16;
    const bool IsHigh = Info.getEncodingValue(Map.getPhys(Reg)) != Info.getEncodingValue(Words->getRegister(Number));
    const unsigned Count = wordsOf(Reg);
    // The lanes of a word's halves are neighbours, but which is the low one differs.
    const uint64_t LowHalf = Info.getSubRegIndexLaneMask(lowHalfIndex()).getAsInteger() & 3;
    for (unsigned Word = 0; Word < Count; ++Word) {
      if (!Interval.hasSubRanges())
        add(Interval, Own, First + Word, IsHalf ? 1 + IsHigh : 3);
      for (const LiveInterval::SubRange &Part : Interval.subranges()) {
        const uint64_t Lanes = Part.LaneMask.getAsInteger() >> 2 * Word & 3;
        add(Part, Own, First + Word, Lanes == 3 || Lanes == 0 ? Lanes : Lanes == LowHalf ? 1 : 2);
      }
    }
  }

  unsigned lowHalfIndex() {
    while (StringRef(Info.getSubRegIndexName(LowHalfIndex)) != "lo16")
      ++LowHalfIndex;
    return LowHalfIndex;
  }

  /// What the code names itself, and what is reserved.
  void addFixed(unsigned Number) {
    const MCRegister Reg = Words->getRegister(Number);
    const size_t Before = Segments.size();
    if (Registers.isReserved(Reg))
      Segments.push_back({uint32_t(Groups.size()), 0, 3, 0, Clock(Intervals)(Intervals.getSlotIndexes()->getLastIndex())});
    for (auto [Half, Unit] : enumerate(Info.regunits(Reg)))
      add(Intervals.getRegUnit(Unit), Groups.size(), 0, 1 << Half);
    if (Segments.size() > Before)
      Groups.push_back({Number, 1, 0, Words->getNumRegs()});
  }

  /// Numbers the times without gaps, so that Rust's tables stay small.
  void closeGaps() {
    std::vector<uint32_t> Ranks(Clock(Intervals)(Intervals.getSlotIndexes()->getLastIndex()) + 2);
    for (const Segment &Each : Segments)
      Ranks[Each.Start + 1] = 1;
    std::partial_sum(Ranks.begin(), Ranks.end(), Ranks.begin());
    for (Segment &Each : Segments)
      std::tie(Each.Start, Each.End) = std::pair(Ranks[Each.Start], Ranks[Each.End]);
  }

  MachineFunction &Function;
  MachineRegisterInfo &Registers;
  const TargetRegisterInfo &Info;
  LiveIntervals &Intervals;
  VirtRegMap &Map;
  const TargetRegisterClass *Words;
  unsigned LowHalfIndex = 1;
  std::vector<Register> Members;
  DenseMap<Register, unsigned> GroupOf;
  std::vector<Group> Groups;
  std::vector<Segment> Segments;
};

struct Recolour : WithIntervals {
  static inline char ID;
  Recolour() : WithIntervals(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<VirtRegMapWrapperLegacy>();
    Usage.addRequired<LiveRegMatrixWrapperLegacy>();
    WithIntervals::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &Function) override {
    if (!isFitted(Function) || skipFunction(Function.getFunction()))
      return false;
    VirtRegMap &Map = getAnalysis<VirtRegMapWrapperLegacy>().getVRM();
    Packing Problem(Function, intervals(), Map);
    const std::optional<unsigned> Before = Problem.count();
    if (!Before || *Before <= eqmir_register_steps()[0])
      return false;
    const std::vector<std::pair<Register, MCRegister>> Moves = Problem.solve(*Before);
    std::vector<std::pair<Register, MCRegister>> Back;
    for (auto [Reg, New] : Moves)
      Back.emplace_back(Reg, Map.getPhys(Reg));
    if (Moves.empty())
      return false;
    if (!assign(Moves, true)) {
      assign(Back, false);
      Function.getFunction().getContext().diagnose(
          DiagnosticInfoGeneric("eqmir: function `" + Function.getName() + "`: its packed registers failed LLVM's check, so they stay as they were", DS_Warning));
      return false;
    }
    tellOfRegisters(Function, "VGPRs " + Twine(*Before) + " -> " + Twine(*Packing(Function, intervals(), Map).count()));
    return true;
  }

  bool assign(ArrayRef<std::pair<Register, MCRegister>> Places, bool IsChecked) {
    LiveRegMatrix &Matrix = getAnalysis<LiveRegMatrixWrapperLegacy>().getLRM();
    for (auto [Reg, Place] : Places)
      if (getAnalysis<VirtRegMapWrapperLegacy>().getVRM().hasPhys(Reg))
        Matrix.unassign(intervals().getInterval(Reg));
    Matrix.invalidateVirtRegs();
    return all_of(Places, [&](auto Each) {
      const LiveInterval &Interval = intervals().getInterval(Each.first);
      if (IsChecked && Matrix.checkInterference(Interval, Each.second) != LiveRegMatrix::IK_Free)
        return false;
      Matrix.assign(Interval, Each.second);
      return true;
    });
  }
};

RegisterPass<Recolour> RecolourRegistration("eqmir-recolour", "eqmir packing of allocated VGPRs");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (!isEnabled(Machine) || !Machine.getTargetTriple().isAMDGCN())
    return;
  Config->insertPass(passNamed("amdgpu-nsa-reassign"), &Recolour::ID);
});

} // namespace
} // namespace eqmir
