// Has Rust reorder the blocks that LLVM's scheduler leaves short of VGPRs.
#include "registers.h"

#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/ScheduleDAGInstrs.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

#include <numeric>

using namespace llvm;

namespace eqmir {

/// plugin/src/reorder.rs has the same structures, and their meaning.
struct Pair {
  uint32_t First, Second;
};
struct Half {
  uint32_t Writer;
  bool IsLiveOut;
};
struct RawOrder {
  uint32_t Instrs, Peak, Limit;
  Slice<Pair> Dependences;
  Slice<Half> Values;
  Slice<Pair> Reads;
};

extern "C" uint32_t eqmir_reorder(const RawOrder *, uint32_t *Order);

namespace {

/// A shorter block is left alone, though it may spill too. So a function without a long one needs no count.
constexpr unsigned LongBlock = 128;
/// LLVM's allocator loses VGPRs to gaps between wide registers. So a block may spill once it has this share of them live,
/// and is brought down to the second.
constexpr double Unsafe = 15.0 / 16, Safe = 7.0 / 8;

/// Whether each class takes room among the VGPRs, by its number.
std::vector<bool> vectorClasses(const MachineFunction &Function) {
  const TargetRegisterInfo &Info = *Function.getSubtarget().getRegisterInfo();
  const bool SharesFile = Function.getSubtarget().checkFeatures("+gfx90a-insts");
  std::vector<bool> All;
  for (const TargetRegisterClass *Class : Info.regclasses())
    All.push_back(Info.isDivergentRegClass(Class) && (SharesFile || *Info.getRegClassName(Class) != 'A'));
  return All;
}

/// The most halves of VGPRs that are live at once in each block, by its number. Each half has a lane of the mask.
std::vector<unsigned> peaks(const MachineFunction &Function, LiveIntervals &Intervals, const std::vector<bool> &IsVector) {
  const MachineRegisterInfo &Registers = Function.getRegInfo();
  const Clock Time(Intervals);
  std::vector<int> Changes(Time(Intervals.getSlotIndexes()->getLastIndex()) / 4 + 2);
  auto Add = [&](const LiveRange &Range, LaneBitmask Lanes) {
    for (const LiveRange::Segment &Each : Range) {
      Changes[Time(Each.start) / 4] += Lanes.getNumLanes();
      Changes[Time(Each.end) / 4] -= Lanes.getNumLanes();
    }
  };
  for (unsigned Index = 0; Index < Registers.getNumVirtRegs(); ++Index) {
    const Register Reg = Register::index2VirtReg(Index);
    if (!Intervals.hasInterval(Reg) || Registers.reg_nodbg_empty(Reg) || !IsVector[Registers.getRegClass(Reg)->getID()])
      continue;
    const LiveInterval &Interval = Intervals.getInterval(Reg);
    if (!Interval.hasSubRanges())
      Add(Interval, Registers.getMaxLaneMaskForVReg(Reg));
    for (const LiveInterval::SubRange &Part : Interval.subranges())
      Add(Part, Part.LaneMask);
  }
  std::partial_sum(Changes.begin(), Changes.end(), Changes.begin());
  std::vector<unsigned> Peaks(Function.getNumBlockIDs());
  for (const MachineBasicBlock &Block : Function) {
    auto At = [&](SlotIndex Index) { return Changes.begin() + Time(Index) / 4; };
    Peaks[Block.getNumber()] = *std::max_element(At(Intervals.getMBBStartIdx(&Block)), At(Intervals.getMBBEndIdx(&Block)));
  }
  return Peaks;
}

/// One block, as Rust sees it. All the parts of a register count as one for its dependences, so its `undef` and
/// `dead` flags stay right in any order that they allow.
class Problem : ScheduleDAGInstrs {
public:
  Problem(MachineBasicBlock &Block, LiveIntervals &Intervals, const std::vector<bool> &IsVector)
      : ScheduleDAGInstrs(*Block.getParent(), nullptr), Block(Block) {
    for (MachineInstr &Instr : Block)
      if (!Instr.isDebugOrPseudoInstr())
        Instrs.push_back(&Instr);
    addDependences();
    addValues(Intervals, IsVector);
  }

  /// The new order and its peak. The order is empty if none is better.
  std::pair<std::vector<uint32_t>, unsigned> solve(unsigned Peak, unsigned Limit) const {
    const RawOrder Raw{uint32_t(Instrs.size()), Peak, Limit, Dependences, Values, Reads};
    std::vector<uint32_t> Order(Instrs.size());
    const unsigned Lower = eqmir_reorder(&Raw, Order.data());
    Order.resize(Lower < Peak ? Order.size() : 0);
    return {Order, Lower};
  }

  /// Whether it has each instruction once, and after all that it depends on.
  bool allows(ArrayRef<uint32_t> Order) const {
    std::vector<uint32_t> Places(Instrs.size(), None);
    for (auto [Place, Each] : enumerate(Order))
      Places[Each] = Place;
    return !is_contained(Places, None) && all_of(Dependences, [&](Pair Each) { return Places[Each.First] < Places[Each.Second]; });
  }

  /// A debug instruction stays behind the one that it follows.
  void apply(ArrayRef<uint32_t> Order) {
    std::vector<MachineInstr *> Code;
    for (uint32_t Each : Order) {
      MachineBasicBlock::iterator Next = Instrs[Each];
      do
        Code.push_back(&*Next++);
      while (Next != Block.end() && Next->isDebugOrPseudoInstr());
    }
    for (MachineInstr *Instr : Code) {
      Instr->clearKillInfo();
      Block.splice(Block.end(), &Block, Instr);
    }
  }

private:
  void schedule() override {}

  /// Those of LLVM's scheduler within each of its regions. Nothing passes an instruction that ends a region.
  void addDependences() {
    startBlock(&Block);
    for (uint32_t Start = 0, End = 0; Start < Instrs.size(); Start = ++End) {
      while (End < Instrs.size() && !Instrs[End]->isCall() && !TII->isSchedulingBoundary(*Instrs[End], &Block, MF))
        ++End;
      for (uint32_t Each = Start; Start && Each <= End && Each < Instrs.size(); ++Each)
        Dependences.push_back({Start - 1, Each});
      for (uint32_t Each = Start; End < Instrs.size() && Each < End; ++Each)
        Dependences.push_back({Each, End});
      if (End - Start < 2)
        continue;
      enterRegion(&Block, Instrs[Start], End < Instrs.size() ? Instrs[End] : Block.end(), End - Start);
      buildSchedGraph(nullptr);
      for (const SUnit &Unit : SUnits)
        for (const SDep &Edge : Unit.Preds)
          if (!Edge.getSUnit()->isBoundaryNode())
            Dependences.push_back({Start + Edge.getSUnit()->NodeNum, Start + Unit.NodeNum});
      exitRegion();
    }
    finishBlock();
  }

  void addValues(LiveIntervals &Intervals, const std::vector<bool> &IsVector) {
    // The value in each lane of each register.
    DenseMap<std::pair<Register, unsigned>, uint32_t> Held;
    auto EachLane = [&](const MachineOperand &Operand, auto Visit) {
      const Register Reg = Operand.getReg();
      if (!Reg.isVirtual() || !IsVector[MRI.getRegClass(Reg)->getID()])
        return;
      const LaneBitmask Lanes = Operand.getSubReg() ? TRI->getSubRegIndexLaneMask(Operand.getSubReg()) : MRI.getMaxLaneMaskForVReg(Reg);
      for (uint64_t Left = Lanes.getAsInteger(); Left; Left &= Left - 1)
        Visit(std::pair(Reg, unsigned(countr_zero(Left))));
    };
    for (auto [Position, Instr] : enumerate(Instrs)) {
      for (const MachineOperand &Operand : Instr->all_uses())
        if (!Operand.isUndef())
          EachLane(Operand, [&](auto Lane) {
            const auto [Entry, IsNew] = Held.try_emplace(Lane, Values.size());
            if (IsNew)
              Values.push_back({None, false});
            Reads.push_back({uint32_t(Position), Entry->second});
          });
      for (const MachineOperand &Operand : Instr->all_defs())
        EachLane(Operand, [&](auto Lane) {
          Held[Lane] = Values.size();
          Values.push_back({uint32_t(Position), false});
        });
    }
    const SlotIndex End = Intervals.getMBBEndIdx(&Block).getPrevSlot();
    for (auto [Lane, Value] : Held) {
      const LiveInterval &Interval = Intervals.getInterval(Lane.first);
      auto HasLane = [&](const LiveInterval::SubRange &Part) { return (Part.LaneMask & LaneBitmask::getLane(Lane.second)).any() && Part.liveAt(End); };
      Values[Value].IsLiveOut = Interval.hasSubRanges() ? any_of(Interval.subranges(), HasLane) : Interval.liveAt(End);
    }
  }

  MachineBasicBlock &Block;
  std::vector<MachineInstr *> Instrs;
  std::vector<Pair> Dependences, Reads;
  std::vector<Half> Values;
};

struct Reorder : WithIntervals {
  static inline char ID;
  Reorder() : WithIntervals(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    auto IsLong = [](const MachineBasicBlock &Block) { return Block.sizeWithoutDebugLargerThan(LongBlock); };
    if (!isFitted(Function) || none_of(Function, IsLong) || skipFunction(Function.getFunction()))
      return false;
    const std::vector<bool> IsVector = vectorClasses(Function);
    const std::vector<unsigned> Peaks = peaks(Function, intervals(), IsVector);
    const unsigned Halves = 2 * *std::prev(eqmir_register_steps().end());
    bool Changed = false;
    for (MachineBasicBlock &Block : Function) {
      const unsigned Peak = Peaks[Block.getNumber()];
      if (Peak <= Unsafe * Halves || !IsLong(Block) || !all_of(Block, isPlain))
        continue;
      Problem Crowded(Block, intervals(), IsVector);
      const auto [Order, Lower] = Crowded.solve(Peak, Safe * Halves);
      const std::string Name = "bb." + std::to_string(Block.getNumber());
      if (Order.empty())
        continue;
      if (!Crowded.allows(Order)) {
        Function.getFunction().getContext().diagnose(DiagnosticInfoGeneric(
            "eqmir: function `" + Function.getName() + "`: a new order of " + Name + " failed its check, so it stays as it was", DS_Warning));
        continue;
      }
      Crowded.apply(Order);
      tellOfRegisters(Function, Name + " is reordered, live VGPRs " + Twine(divideCeil(Peak, 2)) + " -> " + Twine(divideCeil(Lower, 2)));
      Changed = true;
    }
    if (Changed) {
      intervals().getSlotIndexes()->reanalyze(Function);
      intervals().reanalyze(Function);
    }
    return Changed;
  }

  /// A block with hints has the order that its author wants.
  static bool isPlain(const MachineInstr &Instr) {
    auto IsHint = [](StringRef Name) { return Name.starts_with("SCHED_") || Name == "IGLP_OPT"; };
    return !Instr.isBundle() && !Instr.isBundled() &&
           !(Instr.isMetaInstruction() && IsHint(Instr.getMF()->getSubtarget().getInstrInfo()->getName(Instr.getOpcode())));
  }
};

RegisterPass<Reorder> Registration("eqmir-reorder", "eqmir reordering of blocks that would spill");

RegisterTargetPassConfigCallback Hook([](TargetMachine &Machine, PassManagerBase &, TargetPassConfig *Config) {
  if (isEnabled(Machine) && Machine.getTargetTriple().isAMDGCN())
    Config->insertPass(passNamed("machine-scheduler"), &Reorder::ID);
});

} // namespace
} // namespace eqmir
