// Prints one target's tables. src/machine/tables.rs documents and reads the format.
#include "tablegen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"

#include <map>
#include <set>

using namespace eqmir;
using namespace llvm;

namespace {

std::string list(const std::vector<std::string> &Items) {
  return Items.empty() ? "-" : join(Items, ",");
}

/// Ascending numbers as `1-3,7`.
std::string ranges(const std::vector<unsigned> &Numbers) {
  std::vector<std::string> Runs;
  for (size_t First = 0, Last; First < Numbers.size(); First = Last + 1) {
    for (Last = First; Last + 1 < Numbers.size() && Numbers[Last + 1] == Numbers[Last] + 1;)
      ++Last;
    Runs.push_back(utostr(Numbers[First]) + (Last > First ? "-" + utostr(Numbers[Last]) : ""));
  }
  return list(Runs);
}

/// Numbers distinct records, and prints each when it is first seen.
class Pool {
  std::map<std::string, unsigned> Numbers;
  const char *Keyword;

public:
  explicit Pool(const char *Keyword) : Keyword(Keyword) {}
  unsigned add(const std::string &Record) {
    auto [Entry, IsNew] = Numbers.try_emplace(Record, Numbers.size());
    if (IsNew)
      outs() << Keyword << ' ' << Record << '\n';
    return Entry->second;
  }
};

void printFeatures(const MCSubtargetInfo &Info) {
  auto Names = [&](const FeatureBitset &Bits) {
    std::vector<std::string> Set;
    for (const SubtargetFeatureKV &Feature : Info.getAllProcessorFeatures())
      if (Bits[Feature.Value])
        Set.push_back(keyOf(Feature).str());
    return list(Set);
  };
  for (const SubtargetFeatureKV &Feature : Info.getAllProcessorFeatures())
    outs() << "feature " << keyOf(Feature) << ' ' << Names(Feature.Implies.getAsBitset()) << '\n';
  for (const SubtargetSubTypeKV &Cpu : Info.getAllProcessorDescriptions())
    outs() << "cpu " << keyOf(Cpu) << ' '
           << Names(Cpu.Implies.getAsBitset() | Cpu.TuneImplies.getAsBitset()) << '\n';
}

void printRegisters(const TargetRegisterInfo &Info, const TargetFacts &Facts) {
  std::vector<unsigned> Indices;
  for (unsigned Index = 1; Index < Info.getNumSubRegIndices(); ++Index)
    Indices.push_back(Index);
  stable_sort(Indices, [&](unsigned A, unsigned B) {
    return std::pair(Info.getSubRegIdxSize(A), Info.getSubRegIdxOffset(A)) <
           std::pair(Info.getSubRegIdxSize(B), Info.getSubRegIdxOffset(B));
  });
  for (unsigned Index : Indices)
    outs() << "subreg " << Info.getSubRegIndexName(Index) << ' ' << Info.getSubRegIdxOffset(Index)
           << ' ' << Info.getSubRegIdxSize(Index) << '\n';

  for (const TargetRegisterClass *Class : classesOf(Info)) {
    std::vector<unsigned> Subclasses;
    for (const TargetRegisterClass *Other : classesOf(Info))
      if (Class->hasSubClassEq(Other))
        Subclasses.push_back(Other->getID());
    std::map<unsigned, std::vector<unsigned>> Parts;
    for (auto [Position, Index] : enumerate(Indices))
      if (Class->isAllocatable() && Info.getSubClassWithSubReg(Class, Index) == Class)
        if (const TargetRegisterClass *Part = Info.getSubRegisterClass(Class, Index))
          Parts[Part->getID()].push_back(Position);
    outs() << "class " << StringRef(Info.getRegClassName(Class)).lower() << ' '
           << Info.getRegSizeInBits(*Class).getKnownMinValue() << ' ' << Facts.bank(*Class) << ' '
           << (Class->isAllocatable() ? Class->getNumRegs() : 0) << ' ' << ranges(Subclasses);
    for (auto &[Part, Positions] : Parts)
      outs() << ' ' << Part << ':' << ranges(Positions);
    outs() << '\n';
  }
}

std::vector<std::string> properties(const MCInstrDesc &Desc) {
  const std::pair<bool, const char *> All[] = {
      {Desc.mayLoad(), "load"},
      {Desc.mayStore(), "store"},
      {Desc.hasUnmodeledSideEffects(), "side-effects"},
      {Desc.isConvergent(), "convergent"},
      {Desc.isTerminator(), "terminator"},
      {Desc.isBarrier(), "barrier"},
      {Desc.isBranch(), "branch"},
      {Desc.isCall(), "call"},
      {Desc.isReturn(), "return"},
      {Desc.isVariadic(), "variadic"},
      {Desc.mayRaiseFPException(), "fp-exception"},
      {Desc.isMetaInstruction(), "meta"},
      {Desc.usesCustomInsertionHook(), "custom-inserter"}};
  std::vector<std::string> Set;
  for (auto [Holds, Name] : All)
    if (Holds)
      Set.push_back(Name);
  return Set;
}

std::string shape(unsigned Opcode, const std::vector<const TargetSubtargetInfo *> &Modes,
                  const TargetFacts &Facts) {
  const TargetInstrInfo &Info = *Modes[0]->getInstrInfo();
  const MCInstrDesc &Desc = Info.get(Opcode);
  auto Registers = [&](ArrayRef<MCPhysReg> Numbers) {
    std::vector<std::string> Names;
    for (MCPhysReg Number : Numbers)
      Names.push_back(StringRef(Modes[0]->getRegisterInfo()->getName(Number)).lower());
    return list(Names);
  };
  std::vector<std::string> Tags = properties(Desc);
  append_range(Tags, Facts.tags(Info, Opcode));
  std::string Text = list(Tags) + ' ' + Registers(Desc.implicit_defs()) + ' ' +
                     Registers(Desc.implicit_uses()) + ' ' + utostr(Desc.getNumDefs());
  for (auto [Index, Operand] : enumerate(Desc.operands())) {
    std::vector<std::string> Classes;
    for (const TargetSubtargetInfo *Mode : Modes) {
      int Class = Mode->getInstrInfo()->getOpRegClassID(Operand);
      Classes.push_back(Class < 0 ? "-" : itostr(Class));
    }
    if (all_equal(Classes))
      Classes.resize(1);
    std::string Name = Facts.operandName(Info, Opcode, Index);
    Text += ' ' + (Name.empty() ? "op" + utostr(Index) : Name) + ':' + list(Classes) + ':' +
            Facts.operandKind(Info, Opcode, Index);
    if (int Tie = Desc.getOperandConstraint(Index, MCOI::TIED_TO); Tie >= 0)
      Text += ':' + itostr(Tie);
    else if (Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0)
      Text += ":early";
  }
  return Text;
}

/// A variant without all its optional features, and without each in turn.
struct Reduced {
  Variant Bare;
  std::map<std::string, Variant> Without;
};

auto &targets() {
  static std::map<std::string, std::unique_ptr<TargetFacts> (*)()> Targets;
  return Targets;
}

} // namespace

RegisterFacts::RegisterFacts(const char *Name, std::unique_ptr<TargetFacts> (*Make)()) {
  targets()[Name] = Make;
}

int main(int Count, char **Arguments) {
  const auto &Targets = targets();
  if (Count != 2 || !Targets.count(Arguments[1])) {
    errs() << "usage: tablegen TARGET\n";
    return 2;
  }
  std::unique_ptr<TargetFacts> Facts = Targets.at(Arguments[1])();
  Triple TheTriple(Facts->triple());
  std::string Error;
  const Target *TheTarget = TargetRegistry::lookupTarget(TheTriple, Error);
  if (!TheTarget) {
    errs() << Error << '\n';
    return 1;
  }
  std::unique_ptr<TargetMachine> Machine(
      TheTarget->createTargetMachine(TheTriple, "", "", TargetOptions(), std::nullopt));
  outs() << "llvm " << LLVM_VERSION_MAJOR << '\n';
  printFeatures(target(Machine->getMCSubtargetInfo()));

  LLVMContext Context;
  Module Scratch("scratch", Context);
  Scratch.setDataLayout(Machine->createDataLayout());
  auto MakeVariant = [&](StringRef Cpu, const std::string &Feature, ArrayRef<std::string> Off) {
    Function *Probe = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                                       Function::ExternalLinkage, "probe", Scratch);
    std::string Features = Feature.empty() ? "" : "+" + Feature;
    for (const std::string &Each : Off)
      Features += ",-" + Each;
    Probe->addFnAttr("target-cpu", Cpu);
    Probe->addFnAttr("target-features", Features);
    return Variant{Cpu.str(), Feature, Machine->getSubtargetImpl(*Probe)};
  };
  std::vector<Variant> Variants;
  std::vector<const TargetSubtargetInfo *> Modes;
  std::map<unsigned, unsigned> ModeNumbers;
  for (auto &Cpu : target(Machine->getMCSubtargetInfo()).getAllProcessorDescriptions())
    for (const std::string &Features : Facts->variants(keyOf(Cpu))) {
      Variants.push_back(MakeVariant(keyOf(Cpu), Features, {}));
      const TargetSubtargetInfo *Subtarget = Variants.back().Subtarget;
      auto [Mode, IsNew] = ModeNumbers.try_emplace(
          Subtarget->getHwMode(MCSubtargetInfo::HwMode_RegInfo), Modes.size());
      if (IsNew)
        Modes.push_back(Subtarget);
      outs() << "variant " << keyOf(Cpu) << ' ' << (Features.empty() ? "-" : Features) << ' '
             << Mode->second << '\n';
    }
  printRegisters(*Modes[0]->getRegisterInfo(), *Facts);

  // One variant of each CPU is enough to learn which features an opcode needs.
  std::map<unsigned, Reduced> Reductions;
  for (auto [Number, Each] : enumerate(Variants)) {
    const std::vector<std::string> Optional = Facts->optionalFeatures(Each);
    if (Optional.empty() || (Number > 0 && Variants[Number - 1].Cpu == Each.Cpu))
      continue;
    Reductions[Number].Bare = MakeVariant(Each.Cpu, Each.Features, Optional);
    for (const std::string &Feature : Optional)
      Reductions[Number].Without[Feature] = MakeVariant(Each.Cpu, Each.Features, Feature);
  }

  const TargetInstrInfo &Info = *Modes[0]->getInstrInfo();
  Pool Shapes("shape"), Sets("set");
  std::map<std::string, std::string> Opcodes;
  for (unsigned Opcode = 0; Opcode < Info.getNumOpcodes(); ++Opcode) {
    if (isTargetSpecificOpcode(Opcode) && !Facts->wanted(Info.get(Opcode), Info.getName(Opcode)))
      continue;
    std::vector<unsigned> On;
    for (auto [Number, Each] : enumerate(Variants))
      if (!isTargetSpecificOpcode(Opcode) || Facts->available(*TheTarget, Each, Opcode))
        On.push_back(Number);
    std::set<std::string> Needs;
    for (auto &[Number, Less] : Reductions)
      if (isTargetSpecificOpcode(Opcode) && is_contained(On, Number) &&
          !Facts->available(*TheTarget, Less.Bare, Opcode))
        for (auto &[Feature, Without] : Less.Without)
          if (!Needs.count(Feature) && !Facts->available(*TheTarget, Without, Opcode))
            Needs.insert(Feature);
    unsigned Shape = Shapes.add(shape(Opcode, Modes, *Facts));
    Opcodes[Info.getName(Opcode).str()] = utostr(Shape) + ' ' + utostr(Sets.add(ranges(On))) +
                                          (Needs.empty() ? "" : ' ' + join(Needs, ","));
  }
  for (auto &[Name, Record] : Facts->pseudos(*Modes[0]->getRegisterInfo())) {
    unsigned Shape = Shapes.add(Record);
    Opcodes[Name] = utostr(Shape) + ' ' + utostr(Sets.add("0-" + utostr(Variants.size() - 1)));
  }
  for (auto &[Name, Record] : Opcodes)
    outs() << "op " << Name << ' ' << Record << '\n';
  Facts->printExtra(Variants, outs());
}
