// 32-bit ARM's facts, and its machine models. src/machine/model.rs documents their records.
#include "tablegen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"

#include <map>

extern "C" {
void LLVMInitializeARMTargetInfo();
void LLVMInitializeARMTarget();
void LLVMInitializeARMTargetMC();
}

using namespace eqmir;
using namespace llvm;

namespace {

/// The condition code that always holds.
const int Always = 14;
/// Where an instruction's target flags say which execution domains it belongs to.
const unsigned DomainShift = 15;
const std::pair<unsigned, const char *> Domains[] = {{1, "vfp"}, {2, "neon"}, {8, "mve"}};

/// Our own opcodes, which fill a vector from an S register: the class of the result, and the
/// instruction that does the work.
const struct {
  const char *Name, *Class, *Real;
} Pseudos[] = {{"VDUPS32d", "DPR", "VDUPLN32d"}, {"VDUPS32q", "QPR", "VDUPLN32q"}};

std::string list(const std::vector<std::string> &Items) {
  return Items.empty() ? "-" : join(Items, ",");
}

bool isConditionCode(const MCInstrDesc &Desc, unsigned Index) {
  return Desc.operands()[Index].isPredicate() && int(Index) == Desc.findFirstPredOperandIdx();
}

/// An unconditional instance of the opcode, for the models whose timing depends on the operands.
/// A register list gets two registers, and every address is aligned.
MachineInstr *sample(MachineFunction &Function, const MCInstrDesc &Desc) {
  const TargetSubtargetInfo &Subtarget = Function.getSubtarget();
  const TargetRegisterInfo &Registers = *Subtarget.getRegisterInfo();
  MachineInstrBuilder Built = BuildMI(Function, DebugLoc(), Desc);
  for (auto [Index, Operand] : enumerate(Desc.operands())) {
    int Class = Subtarget.getInstrInfo()->getOpRegClassID(Operand);
    if (isConditionCode(Desc, Index))
      Built.addImm(Always);
    else if (Operand.isPredicate() || Operand.isOptionalDef())
      Built.addReg(0);
    else if (Class >= 0) {
      const TargetRegisterClass &Members = *Registers.getRegClass(Class);
      Built.addReg(Members.getRegister(Index % Members.getNumRegs()),
                   getDefRegState(Index < Desc.getNumDefs()));
    } else if (Desc.isVariadic() && Index + 1 == Desc.getNumOperands())
      Built.addReg(0).addReg(0);
    else
      Built.addImm(0);
  }
  if (Desc.mayLoad() || Desc.mayStore())
    Built.addMemOperand(Function.getMachineMemOperand(
        MachinePointerInfo(), Desc.mayLoad() ? MachineMemOperand::MOLoad : MachineMemOperand::MOStore,
        LocationSize::precise(8), Align(8)));
  return Built;
}

/// One CPU's scheduling model. LLVM has a newer kind, by operand, and older itineraries.
class Model {
  const TargetSubtargetInfo &Subtarget;
  const MCSchedModel &Facts;
  TargetSchedModel Resolver;
  /// For itineraries: each set of functional units that some stage picks one of.
  std::vector<uint64_t> Choices;

  std::string byOperand(const MachineInstr &Sample, const MCSchedClassDesc &Class) const {
    std::vector<std::string> Writes, Units, Reads;
    for (unsigned Index = 0; Index < Class.NumWriteLatencyEntries; ++Index) {
      const MCWriteLatencyEntry &Write = *Subtarget.getWriteLatencyEntry(&Class, Index);
      Writes.push_back(itostr(std::max<int>(Write.Cycles, 0)) + ':' + utostr(Write.WriteResourceID));
    }
    for (const MCWriteProcResEntry &Use :
         make_range(Subtarget.getWriteProcResBegin(&Class), Subtarget.getWriteProcResEnd(&Class)))
      if (Use.ReleaseAtCycle > Use.AcquireAtCycle)
        Units.push_back(utostr(Use.ProcResourceIdx - 1) + ':' +
                        utostr(Use.ReleaseAtCycle - Use.AcquireAtCycle));
    // LLVM counts only the registers that are read, and we count every operand.
    std::vector<unsigned> Positions;
    for (const MachineOperand &Operand : Sample.explicit_uses())
      if (Operand.isReg())
        Positions.push_back(Operand.getOperandNo());
    for (const MCReadAdvanceEntry &Read : Subtarget.getReadAdvanceEntries(Class))
      if (Read.UseIdx < Positions.size() && Read.Cycles != 0)
        Reads.push_back(utostr(Positions[Read.UseIdx]) + ':' + utostr(Read.WriteResourceID) + ':' +
                        itostr(Read.Cycles));
    const char *Group[] = {"-", "begins", "ends", "alone"};
    return utostr(Class.NumMicroOps) + ' ' + Group[Class.BeginGroup + 2 * Class.EndGroup] + ' ' +
           list(Writes) + ' ' + list(Units) + ' ' + list(Reads);
  }

  std::string byItinerary(const MCInstrDesc &Desc) {
    const InstrItineraryData &Data = *Subtarget.getInstrItineraryData();
    unsigned Class = Desc.getSchedClass();
    std::vector<std::string> Writes, Units, Reads;
    for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index) {
      std::optional<unsigned> Cycle = Data.getOperandCycle(Class, Index);
      if (Index < Desc.getNumDefs())
        Writes.push_back(utostr(Cycle.value_or(Data.getStageLatency(Class))) + ":0");
      else if (Cycle > 1u)
        Reads.push_back(utostr(Index) + ":0:" + utostr(*Cycle - 1));
    }
    std::map<unsigned, unsigned> Busy;
    for (const InstrStage &Stage : make_range(Data.beginStage(Class), Data.endStage(Class))) {
      if (Stage.getReservationKind() != InstrStage::Required || !Stage.getCycles())
        continue;
      if (!is_contained(Choices, Stage.getUnits()))
        Choices.push_back(Stage.getUnits());
      unsigned &Cycles = Busy[find(Choices, Stage.getUnits()) - Choices.begin()];
      Cycles = std::max(Cycles, Stage.getCycles());
    }
    for (auto [Unit, Cycles] : Busy)
      Units.push_back(utostr(Unit) + ':' + utostr(Cycles));
    return "1 - " + list(Writes) + ' ' + list(Units) + ' ' + list(Reads);
  }

public:
  std::vector<std::string> Cpus;

  explicit Model(const TargetSubtargetInfo &Subtarget)
      : Subtarget(Subtarget), Facts(Subtarget.getSchedModel()) {
    Resolver.init(&Subtarget);
  }

  bool describes(const TargetSubtargetInfo &Other) const { return &Other.getSchedModel() == &Facts; }

  std::string timing(MachineFunction &Function, const MCInstrDesc &Desc) {
    if (Facts.hasInstrSchedModel()) {
      const MachineInstr &Sample = *sample(Function, Desc);
      if (const MCSchedClassDesc *Class = Resolver.resolveSchedClass(&Sample); Class->isValid())
        return byOperand(Sample, *Class);
    } else if (Desc.getSchedClass() != 0)
      return byItinerary(Desc);
    return "1 - " + utostr(Desc.mayLoad() ? Facts.LoadLatency : 1) + ":0 - -";
  }

  std::string record() const {
    std::vector<std::string> Units;
    // Cortex-A9 reorders, but not the instructions that we choose among: their unit has no queue.
    bool Reorders = Facts.isOutOfOrder();
    for (unsigned Index = 1; Index < Facts.getNumProcResourceKinds(); ++Index) {
      Units.push_back(utostr(Facts.getProcResource(Index)->NumUnits));
      Reorders &= Facts.getProcResource(Index)->BufferSize != 0;
    }
    for (uint64_t Choice : Choices)
      Units.push_back(utostr(popcount(Choice)));
    return list(Cpus) + ' ' + utostr(Facts.IssueWidth) + ' ' + list(Units) +
           (Reorders ? " out-of-order" : " in-order");
  }
};

class Arm : public TargetFacts {
public:
  Arm() {
    LLVMInitializeARMTargetInfo();
    LLVMInitializeARMTarget();
    LLVMInitializeARMTargetMC();
  }

  /// Every CPU has Thumb mode. The tables hold the opcodes of both modes.
  const char *triple() const override { return "thumb-none-eabi"; }

  std::vector<std::string> variants(StringRef) const override { return {""}; }

  bool wanted(const MCInstrDesc &, StringRef) const override { return true; }

  /// LLVM keeps no names for ARM's operands, so each is named after its part.
  std::string operandName(const MCInstrInfo &Info, unsigned Opcode, unsigned Index) const override {
    const MCInstrDesc &Desc = Info.get(Opcode);
    auto Part = [&](unsigned Each) -> std::string {
      const MCOperandInfo &Operand = Desc.operands()[Each];
      if (Operand.isOptionalDef())
        return "cc_out";
      if (Each < Desc.getNumDefs())
        return "dst";
      if (Operand.isPredicate())
        return isConditionCode(Desc, Each) ? "pred" : "pred_reg";
      return Operand.RegClass < 0 ? "imm" : "src";
    };
    unsigned Earlier = count_if(seq(Index), [&](unsigned Each) { return Part(Each) == Part(Index); });
    if (Part(Index) == "src")
      return "src" + utostr(Earlier);
    return Part(Index) + (Earlier ? utostr(Earlier + 1) : "");
  }

  std::string operandKind(const MCInstrInfo &, unsigned, unsigned) const override { return "-"; }

  std::vector<std::string> tags(const MCInstrInfo &Info, unsigned Opcode) const override {
    std::vector<std::string> Tags;
    for (auto [Bit, Name] : Domains)
      if (Info.get(Opcode).TSFlags >> DomainShift & Bit)
        Tags.push_back(Name);
    if (Info.get(Opcode).isNotDuplicable())
      Tags.push_back("not-duplicable");
    return Tags;
  }

  /// Core registers, floating-point registers, and the rest. Tuples with gaps are among the rest,
  /// because their subregisters' offsets are not those of their bits.
  unsigned bank(const TargetRegisterClass &Class) const override {
    static std::unique_ptr<MCRegisterInfo> Registers = [&] {
      std::string Error;
      Triple TheTriple(triple());
      return std::unique_ptr<MCRegisterInfo>(
          TargetRegistry::lookupTarget(TheTriple, Error)->createMCRegInfo(TheTriple));
    }();
    unsigned Banks = 0;
    for (MCPhysReg Member : Class) {
      SmallVector<StringRef> Words;
      StringRef(Registers->getName(Member)).split(Words, '_');
      unsigned First, Second;
      bool IsNumbered = !Words[0].drop_front().getAsInteger(10, First);
      bool HasGaps = IsNumbered && Words.size() > 1 &&
                     !Words[1].drop_front().getAsInteger(10, Second) && Second != First + 1;
      if (IsNumbered && !HasGaps && StringRef("SDQ").contains(Words[0][0]))
        Banks |= 2;
      else if (IsNumbered && Words[0][0] == 'R' || Words[0] == "SP" || Words[0] == "LR")
        Banks |= 1;
    }
    return Banks == 1 || Banks == 2 ? Banks : 4;
  }

  /// Features decide this, not the CPU, so src/targets/arm does.
  bool available(const Target &, const Variant &, unsigned) override { return true; }

  std::vector<std::pair<std::string, std::string>>
  pseudos(const TargetRegisterInfo &Registers) const override {
    auto Number = [&](StringRef Name) {
      auto IsIt = [&](auto *Class) { return Name == Registers.getRegClassName(Class); };
      const auto All = classesOf(Registers);
      return utostr((*find_if(All, IsIt))->getID());
    };
    std::vector<std::pair<std::string, std::string>> All;
    for (auto [Name, Class, Real] : Pseudos)
      All.emplace_back(Name, "neon - - 1 dst:" + Number(Class) + ":- src0:" + Number("SPR") + ":-");
    return All;
  }

  void printExtra(const std::vector<Variant> &Variants, raw_ostream &Out) override {
    std::vector<Model> Models;
    std::vector<const TargetSubtargetInfo *> Subtargets;
    for (const Variant &Each : Variants) {
      const MCSchedModel &Facts = Each.Subtarget->getSchedModel();
      if (!Facts.hasInstrSchedModel() && !Facts.InstrItineraries)
        continue;
      auto Found = find_if(Models, [&](const Model &It) { return It.describes(*Each.Subtarget); });
      if (Found == Models.end()) {
        Models.emplace_back(*Each.Subtarget);
        Subtargets.push_back(Each.Subtarget);
        Found = Models.end() - 1;
      }
      Found->Cpus.push_back(Each.Cpu);
    }

    const TargetInstrInfo &Info = *Subtargets[0]->getInstrInfo();
    std::map<std::string, unsigned> Opcodes;
    for (unsigned Opcode = 0; Opcode < Info.getNumOpcodes(); ++Opcode)
      Opcodes[Info.getName(Opcode).str()] = Opcode;
    for (auto [Name, Class, Real] : Pseudos)
      Opcodes[Name] = Opcodes[Real];

    std::string Error;
    Triple TheTriple(triple());
    std::unique_ptr<TargetMachine> Machine(TargetRegistry::lookupTarget(TheTriple, Error)
                                               ->createTargetMachine(TheTriple, "", "", {}, {}));
    MachineModuleInfo Modules(Machine.get());
    LLVMContext Context;
    Module Scratch("scratch", Context);
    Scratch.setDataLayout(Machine->createDataLayout());
    Function *Probe = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                                       Function::ExternalLinkage, "probe", Scratch);
    auto Number = [&](std::map<std::string, unsigned> &Pool, const char *Keyword, std::string Text) {
      auto [Entry, IsNew] = Pool.try_emplace(Text, Pool.size());
      if (IsNew)
        Out << Keyword << ' ' << Text << '\n';
      return utostr(Entry->second);
    };
    std::map<std::string, unsigned> Timings, Rows;
    std::vector<std::vector<std::string>> Columns(Opcodes.size());
    for (auto [Each, Subtarget] : zip(Models, Subtargets)) {
      MachineFunction Function(*Probe, *Machine, *Subtarget, Modules.getContext(), 0);
      for (auto [Row, Opcode] : zip(Columns, Opcodes))
        Row.push_back(Number(Timings, "timing", Each.timing(Function, Info.get(Opcode.second))));
      Out << "model " << Each.record() << '\n';
    }
    std::vector<std::string> Timed;
    for (auto &Row : Columns)
      Timed.push_back(Number(Rows, "timings", list(Row)));
    Out << "timed " << list(Timed) << '\n';
  }
};

RegisterFacts Registration("arm", [] { return std::unique_ptr<TargetFacts>(new Arm); });

} // namespace
