// Keeps LLVM's scheduler and allocator from spending VGPRs that cost a kernel a spill or a wave.
#include "pass.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveRegMatrix.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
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

extern "C" Slice<size_t> eqmir_register_steps();
extern "C" bool eqmir_recolour(Group *, size_t, Segment *, size_t);

namespace {

/// Whether the function is one that we optimized, and whose own registers decide how many waves run.
bool isFitted(const MachineFunction &Function) {
  return isOptimized(Function) && eqmir_register_steps().Size && !Function.getFrameInfo().hasCalls() &&
         !Function.getFrameInfo().hasTailCall() && !*Function.getRegInfo().getCalleeSavedRegs();
}

/// Numbers the times at which a live range can start or end.
struct Clock {
  SlotIndex Zero;
  explicit Clock(LiveIntervals &Intervals) : Zero(Intervals.getSlotIndexes()->getZeroIndex()) {}
  uint32_t operator()(SlotIndex Index) const { return Zero.distance(Index); }
};

void tell(const MachineFunction &Function, const Twine &What) {
  if (wantsStats())
    errs() << "eqmir-registers: " << Function.getName() << ": " << What << "\n";
}

/// The most vector registers that are live at once in each block, by its number.
std::vector<unsigned> peaks(const MachineFunction &Function, LiveIntervals &Intervals) {
  const MachineRegisterInfo &Registers = Function.getRegInfo();
  const TargetRegisterInfo &Info = *Registers.getTargetRegisterInfo();
  const Clock Time(Intervals);
  // In halves, of which each has a lane of the mask.
  std::vector<int> Changes(Time(Intervals.getSlotIndexes()->getLastIndex()) / 4 + 2);
  auto Add = [&](const LiveRange &Range, int Halves) {
    for (const LiveRange::Segment &Each : Range) {
      Changes[Time(Each.start) / 4] += Halves;
      Changes[Time(Each.end) / 4] -= Halves;
    }
  };
  for (unsigned Index = 0; Index < Registers.getNumVirtRegs(); ++Index) {
    const Register Reg = Register::index2VirtReg(Index);
    if (!Intervals.hasInterval(Reg) || Registers.reg_nodbg_empty(Reg) || !Info.isDivergentRegClass(Registers.getRegClass(Reg)))
      continue;
    const LiveInterval &Interval = Intervals.getInterval(Reg);
    if (!Interval.hasSubRanges())
      Add(Interval, Info.getRegSizeInBits(Reg, Registers) / 16);
    for (const LiveInterval::SubRange &Part : Interval.subranges())
      Add(Part, Part.LaneMask.getNumLanes());
  }
  std::partial_sum(Changes.begin(), Changes.end(), Changes.begin());
  std::vector<unsigned> Peaks(Function.getNumBlockIDs());
  for (const MachineBasicBlock &Block : Function) {
    auto At = [&](SlotIndex Index) { return Changes.begin() + Time(Index) / 4; };
    Peaks[Block.getNumber()] = (*std::max_element(At(Intervals.getMBBStartIdx(&Block)), At(Intervals.getMBBEndIdx(&Block))) + 1) / 2;
  }
  return Peaks;
}

/// A block as it was before LLVM scheduled it.
struct Order {
  MachineBasicBlock *Block;
  unsigned Peak;
  std::vector<std::pair<MachineInstr *, unsigned>> Instrs;
  /// For each register operand, the register and the flags that depend on the order.
  struct Operand {
    Register Reg;
    unsigned SubReg;
    bool IsUndef, IsDead, IsKill;
  };
  std::vector<Operand> Operands;

  Order(MachineBasicBlock &Block, unsigned Peak) : Block(&Block), Peak(Peak) {
    for (MachineInstr &Instr : Block) {
      Instrs.emplace_back(&Instr, Instr.getOpcode());
      for (const MachineOperand &Each : Instr.operands())
        if (Each.isReg())
          Operands.push_back({Each.getReg(), Each.getSubReg(), Each.isUndef(), Each.isDead(), Each.isKill()});
    }
  }

  /// The scheduler may also move an instruction to another block, and make a new one at the same address.
  bool isOnlyReordered() const {
    DenseSet<const MachineInstr *> Present;
    for (const MachineInstr &Instr : *Block)
      Present.insert(&Instr);
    auto Next = Operands.begin();
    auto IsSame = [&](const MachineOperand &Each) {
      return !Each.isReg() || (Next != Operands.end() && Next->Reg == Each.getReg() && Next++->SubReg == Each.getSubReg());
    };
    return Present.size() == Instrs.size() && all_of(Instrs, [&](auto Old) {
             return Present.contains(Old.first) && Old.first->getOpcode() == Old.second && all_of(Old.first->operands(), IsSame);
           });
  }

  void restore() const {
    auto Next = Operands.begin();
    for (auto [Instr, Opcode] : Instrs) {
      Block->push_back(Block->remove(Instr));
      for (MachineOperand &Each : Instr->operands())
        if (Each.isReg()) {
          Each.setIsUndef(Next->IsUndef);
          Each.isDef() ? Each.setIsDead(Next->IsDead) : Each.setIsKill(Next->IsKill);
          ++Next;
        }
    }
  }
};

thread_local std::vector<Order> Orders;

/// No shorter block was seen to be scheduled into a spill.
constexpr unsigned LongBlock = 128;
/// A count this close to the limit may or may not spill.
constexpr unsigned Doubt = 16;

struct WithIntervals : MachineFunctionPass {
  using MachineFunctionPass::MachineFunctionPass;

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<LiveIntervalsWrapperPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  LiveIntervals &intervals() { return getAnalysis<LiveIntervalsWrapperPass>().getLIS(); }
  static unsigned ceiling() { return *std::prev(eqmir_register_steps().end()); }
};

struct NoteOrder : WithIntervals {
  static inline char ID;
  NoteOrder() : WithIntervals(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    Orders.clear();
    // A block with hints has the order that its author wants.
    auto IsPlain = [&](const MachineInstr &Instr) {
      const StringRef Name = Function.getSubtarget().getInstrInfo()->getName(Instr.getOpcode());
      return !Instr.isBundle() && !Instr.isBundled() && !(Instr.isMetaInstruction() && (Name.starts_with("SCHED_") || Name == "IGLP_OPT"));
    };
    auto IsLong = [](const MachineBasicBlock &Block) { return Block.sizeWithoutDebugLargerThan(LongBlock); };
    if (!isFitted(Function) || !isCrowded() || none_of(Function, IsLong))
      return false;
    const std::vector<unsigned> Peaks = peaks(Function, intervals());
    for (MachineBasicBlock &Block : Function)
      if (const unsigned Peak = Peaks[Block.getNumber()]; Peak > ceiling() / 4 && Peak + Doubt <= ceiling() && IsLong(Block) && all_of(Block, IsPlain))
        Orders.emplace_back(Block, Peak);
    return false;
  }
};

/// Undoes the schedule of a block that is sure to spill, if its earlier order is sure not to.
struct KeepOrder : WithIntervals {
  static inline char ID;
  KeepOrder() : WithIntervals(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    const std::vector<Order> Noted = std::exchange(Orders, {});
    if (Noted.empty() || Noted[0].Block->getParent() != &Function || skipFunction(Function.getFunction()))
      return false;
    const std::vector<unsigned> Peaks = peaks(Function, intervals());
    bool Changed = false;
    for (const Order &Each : Noted)
      if (const unsigned Peak = Peaks[Each.Block->getNumber()]; Peak > ceiling() + Doubt && Each.isOnlyReordered()) {
        Each.restore();
        tell(Function, "bb." + Twine(Each.Block->getNumber()) + " keeps its order, live VGPRs " + Twine(Peak) + " -> " + Twine(Each.Peak));
        Changed = true;
      }
    if (Changed) {
      intervals().getSlotIndexes()->reanalyze(Function);
      intervals().reanalyze(Function);
    }
    return Changed;
  }
};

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
    tell(Function, "VGPRs " + Twine(*Before) + " -> " + Twine(*Packing(Function, intervals(), Map).count()));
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

RegisterPass<NoteOrder> NoteRegistration("eqmir-note-order", "eqmir record of the order before scheduling");
RegisterPass<KeepOrder> KeepRegistration("eqmir-keep-order", "eqmir guard against schedules that spill");
RegisterPass<Recolour> RecolourRegistration("eqmir-recolour", "eqmir packing of allocated VGPRs");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (!isEnabled(Machine) || !Machine.getTargetTriple().isAMDGCN())
    return;
  Config->insertPass(passNamed("rewrite-partial-reg-uses"), &NoteOrder::ID);
  Config->insertPass(passNamed("machine-scheduler"), &KeepOrder::ID);
  Config->insertPass(passNamed("amdgpu-nsa-reassign"), &Recolour::ID);
});

} // namespace
} // namespace eqmir
