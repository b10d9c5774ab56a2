// Prints the `target` form of a back end, for `eqmir target`. docs/targets.md explains its clauses.
#include "encodings.h"
#include "pass.h"
#include "versions.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"

#include <map>
#include <set>

using namespace llvm;

namespace eqmir {
namespace {

cl::opt<bool> Describes("eqmir-describe-target", cl::Hidden, cl::desc("For `eqmir target`"));

constexpr unsigned MostFiles = 7, WidestClass = 128, WidestField = 64, UsualField = 32, NamesPerLine = 6;

class Describer {
public:
  explicit Describer(const MachineFunction &Function)
      : Subtarget(Function.getSubtarget()), Registers(*Subtarget.getRegisterInfo()), Instrs(*Subtarget.getInstrInfo()),
        Function(Function), Own(Function, "") {
    for (StringRef Feature : split(Function.getTarget().getTargetFeatureString(), ','))
      if (Feature.consume_front("+"))
        Without.try_emplace(Feature.str(), Function, ("-" + Feature).str());
    findFiles();
  }

  void print() {
    const std::string Name = Function.getTarget().getTargetTriple().getArchName().str();
    outs() << ";; Written by `eqmir target`. Semantics and rules go in a file of their own.\n";
    outs() << formatv("(eqmir-rules 1 {0})\n\n(target\n  (triples {0})\n  (cpus {1})", Name, Subtarget.getCPU());
    if (!Without.empty())
      outs() << "\n  (features " << join(make_first_range(Without), " ") << ")";
    outs() << "\n  (issue-width " << std::clamp(Subtarget.getSchedModel().IssueWidth, 1u, 16u) << ")";
    printClasses();
    printSpecialRegisters();
    printOpcodes();
    outs() << ")\n";
  }

private:
  std::string name(const TargetRegisterClass *Class) const { return StringRef(Registers.getRegClassName(Class)).lower(); }
  std::string name(MCRegister Register) const { return StringRef(Registers.getName(Register)).lower(); }
  unsigned bits(const TargetRegisterClass *Class) const { return Registers.getRegSizeInBits(*Class).getKnownMinValue(); }

  /// Tuples have no type, and scalable vectors no width.
  bool hasPlainWidth(const TargetRegisterClass *Class) const {
    const auto Types = make_range(Registers.legalclasstypes_begin(*Class), Registers.legalclasstypes_end(*Class));
    return Class->isAllocatable() && bits(Class) > 0 && bits(Class) <= WidestClass &&
           all_of(Types, [](MVT Type) { return (Type.isInteger() || Type.isFloatingPoint()) && !Type.isScalableVT(); });
  }

  bool overlap(const TargetRegisterClass *A, const TargetRegisterClass *B) const {
    return any_of(*A, [&](MCPhysReg X) { return any_of(*B, [&](MCPhysReg Y) { return Registers.regsOverlap(X, Y); }); });
  }

  /// Classes that share a register, or a part of one, are in one file. It is named after its first class.
  void findFiles() {
    for (const TargetRegisterClass *Class : classesOf(Registers)) {
      if (!hasPlainWidth(Class))
        continue;
      unsigned File = Class->getID();
      std::set<unsigned> Joined;
      for (auto [Other, Its] : Files)
        if (!Joined.count(Its) && overlap(Class, Registers.getRegClass(Other)))
          File = *Joined.insert(Its).first;
      Files[Class->getID()] = File;
      for (unsigned &Its : make_second_range(Files))
        Its = Joined.count(Its) ? *Joined.begin() : Its;
    }
    const std::set<unsigned> All(make_second_range(Files).begin(), make_second_range(Files).end());
    for (auto Each = Files.begin(); Each != Files.end();)
      Each = std::distance(All.begin(), All.find(Each->second)) < MostFiles ? std::next(Each) : Files.erase(Each);
  }

  void printClasses() {
    std::set<unsigned> Indices;
    std::string Text;
    for (auto [Number, File] : Files) {
      const TargetRegisterClass *Class = Registers.getRegClass(Number);
      std::string Inner, Parts;
      for (unsigned Other : make_first_range(Files))
        if (Class->hasSubClass(Registers.getRegClass(Other)))
          Inner += " " + name(Registers.getRegClass(Other));
      for (unsigned Index = 1; Index < Registers.getNumSubRegIndices(); ++Index) {
        const TargetRegisterClass *Part =
            Registers.getSubClassWithSubReg(Class, Index) == Class ? Registers.getSubRegisterClass(Class, Index) : nullptr;
        if (Part && Files.count(Part->getID()) && Registers.getSubRegIdxSize(Index) == bits(Part) &&
            Registers.getSubRegIdxOffset(Index) < bits(Class)) {
          Parts += formatv(" ({0} {1})", Registers.getSubRegIndexName(Index), name(Part));
          Indices.insert(Index);
        }
      }
      Text += formatv("\n  (class {0} {1} {2} {3}{4}{5})", name(Class), name(Registers.getRegClass(File)), bits(Class),
                      Class->getNumRegs(), clause("includes", Inner), clause("parts", Parts));
    }
    for (unsigned Index : Indices)
      outs() << formatv("\n  (subregister {0} {1} {2})", Registers.getSubRegIndexName(Index), Registers.getSubRegIdxOffset(Index),
                        Registers.getSubRegIdxSize(Index));
    outs() << Text;
  }

  /// LLVM says which registers are constant, and only their names say that the constant is 0.
  void printSpecialRegisters() {
    const Regex IsZero("^([wx]zr|zero(_64)?|[gxr]0(_[hw])?)$");
    for (unsigned Register = 1; Register < Registers.getNumRegs(); ++Register)
      if (Registers.isConstantPhysReg(Register) && IsZero.match(name(Register)))
        outs() << "\n  (constant " << name(Register) << " 0)";
    // The flags are what a conditional branch reads, if that is no ordinary register.
    std::map<MCPhysReg, unsigned> Readers;
    for (unsigned Opcode = 0; Opcode < Instrs.getNumOpcodes(); ++Opcode)
      for (MCPhysReg Register : Instrs.get(Opcode).implicit_uses())
        if (Instrs.get(Opcode).isConditionalBranch() && !Registers.isInAllocatableClass(Register))
          ++Readers[Register];
    if (!Readers.empty())
      outs() << "\n  (flags " << name(max_element(Readers, less_second())->first) << ")";
  }

  static std::string clause(StringRef Head, StringRef Items) { return Items.empty() ? "" : (" (" + Head + Items + ")").str(); }

  /// The kind of a constant operand. One that we cannot learn is a `label`, which no rule can make.
  std::string immediate(unsigned Opcode, unsigned Operand, unsigned Bits) {
    const std::optional<Field> Found = Own.field(Opcode, Operand);
    if (!Found || !isIntN(Bits, Found->Least) || !isIntN(Bits, Found->Most))
      return "label";
    const std::string Kind = formatv("i{0}.{1}.{2}.{3}", Bits, Found->Least, Found->Most, Found->Multiple);
    if (Immediates.insert(Kind).second)
      outs() << formatv("\n  (immediate {0} {1} {2} {3} {4})", Kind, Bits, Found->Least, Found->Most, Found->Multiple);
    return Kind;
  }

  /// Nothing if an operand is of a class that is not described.
  std::optional<std::string> operands(unsigned Opcode) {
    const MCInstrDesc &Desc = Instrs.get(Opcode);
    unsigned Bits = 0;
    for (auto [Index, Operand] : enumerate(Desc.operands())) {
      const int Class = Instrs.getOpRegClassID(Operand);
      const bool NeedsClass = Index < Desc.getNumDefs() || Desc.getOperandConstraint(Index, MCOI::TIED_TO) >= 0;
      if (Class < 0 ? NeedsClass : !Files.count(Class))
        return std::nullopt;
      if (Class >= 0 && !Bits)
        Bits = std::clamp(bits(Registers.getRegClass(Class)), UsualField, WidestField);
    }
    if (Own.lacks(Opcode))
      return std::nullopt;
    auto Numbered = [](StringRef Stem, unsigned Before) { return Before ? (Stem + Twine(Before + 1)).str() : Stem.str(); };
    std::string Results, Sources;
    unsigned Read = 0, Constants = 0;
    for (auto [Index, Operand] : enumerate(Desc.operands())) {
      const int Class = Instrs.getOpRegClassID(Operand), Tie = Desc.getOperandConstraint(Index, MCOI::TIED_TO);
      if (Class < 0)
        Sources += formatv(" ({0} {1})", Numbered("imm", Constants++), immediate(Opcode, Index, Bits ? Bits : UsualField));
      else if (Index < Desc.getNumDefs())
        Results += formatv(" ({0} {1}{2})", Numbered("dst", Index), name(Registers.getRegClass(Class)),
                           Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0 ? " early" : "");
      else if (Tie >= int(Desc.getNumDefs()))
        return std::nullopt;
      else
        Sources += formatv(" (src{0} {1}{2})", Read++, name(Registers.getRegClass(Class)), Tie >= 0 ? " " + Numbered("dst", Tie) : "");
    }
    return clause("results", Results) + clause("sources", Sources);
  }

  std::string properties(unsigned Opcode) const {
    const MCInstrDesc &Desc = Instrs.get(Opcode);
    const std::pair<bool, StringRef> All[] = {
        {Desc.mayLoad(), "load"},         {Desc.mayStore(), "store"},     {Desc.hasUnmodeledSideEffects(), "side-effects"},
        {Desc.isTerminator(), "terminator"}, {Desc.isBranch(), "branch"}, {Desc.isBarrier(), "barrier"},
        {Desc.isReturn(), "return"},      {Desc.isCall(), "call"},        {Desc.isVariadic(), "variadic"},
        {Desc.isConvergent(), "convergent"}, {Desc.isMetaInstruction(), "meta"}, {Desc.mayRaiseFPException(), "fp-exception"}};
    std::string Traits, Reads, Writes, Needs;
    for (auto [Holds, Trait] : All)
      Traits += Holds ? (" " + Trait).str() : "";
    for (MCPhysReg Register : Desc.implicit_uses())
      Reads += " " + name(Register);
    for (MCPhysReg Register : Desc.implicit_defs())
      Writes += " " + name(Register);
    for (const auto &[Feature, Less] : Without)
      Needs += Less.lacks(Opcode) ? " " + Feature : "";
    std::string Text = clause("reads", Reads) + clause("writes", Writes) + clause("is", Traits) + clause("when", Needs);
    const MCSchedModel &Model = Subtarget.getSchedModel();
    if (const MCSchedClassDesc *Timing = Model.hasInstrSchedModel() ? Model.getSchedClassDesc(Desc.getSchedClass()) : nullptr)
      if (const int Latency = Timing->isValid() && !Timing->isVariant() ? Model.computeInstrLatency(Subtarget, *Timing) : 1; Latency > 1)
        Text += formatv(" (latency {0})", std::min(Latency, 1000));
    return Text + (Desc.getSize() && Desc.getSize() != 4 ? formatv(" (bytes {0})", Desc.getSize()).str() : "");
  }

  /// Opcodes that are alike share a clause. One that needs a custom inserter is gone by the time that we run.
  void printOpcodes() {
    std::map<std::string, std::vector<StringRef>> Alike;
    for (unsigned Opcode = TargetOpcode::GENERIC_OP_END + 1; Opcode < Instrs.getNumOpcodes(); ++Opcode)
      if (!Instrs.get(Opcode).usesCustomInsertionHook() && !Instrs.get(Opcode).isPreISelOpcode())
        if (const std::optional<std::string> Operands = operands(Opcode))
          Alike[*Operands + properties(Opcode)].push_back(Instrs.getName(Opcode));
    for (const auto &[Clauses, Names] : Alike) {
      outs() << "\n  (opcode (";
      for (auto [Index, Name] : enumerate(Names))
        outs() << (Index == 0 ? "" : Index % NamesPerLine ? " " : "\n           ") << Name;
      outs() << ")" << (Clauses.empty() ? "" : "\n   ") << Clauses << ")";
    }
  }

  const TargetSubtargetInfo &Subtarget;
  const TargetRegisterInfo &Registers;
  const TargetInstrInfo &Instrs;
  const MachineFunction &Function;
  const Encodings Own;
  /// By each feature that was asked for.
  std::map<std::string, Encodings> Without;
  /// The file of each class that is described.
  std::map<unsigned, unsigned> Files;
  std::set<std::string> Immediates;
};

struct PrintTarget : MachineFunctionPass {
  static inline char ID;
  PrintTarget() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &Function) override {
    Describer(Function).print();
    // Encoders have complained of the samples that they could not take, for which llc would fail.
    outs().flush();
    sys::Process::Exit(0, /*NoCleanup=*/true);
  }
};

RegisterPass<PrintTarget> Registration("eqmir-target", "Prints eqmir's description of a target");

PipelineHook Hook([](TargetMachine &, PassManagerBase &, TargetPassConfig *Config) {
  if (Describes)
    Config->insertPass(passNamed("finalize-isel"), &PrintTarget::ID);
});

} // namespace
} // namespace eqmir
