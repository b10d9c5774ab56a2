#include "encodings.h"

#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCFixup.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Target/TargetMachine.h"

#include <dlfcn.h>

using namespace llvm;

namespace eqmir {
namespace {

/// Every multiple is tried up to this one, and from there only those next to a power of two.
constexpr int64_t LongestWalk = 64;
constexpr int64_t LargestMultiple = 16;
constexpr int64_t MostSteps = int64_t(1) << 31;

} // namespace

Encodings::Encodings(const MachineFunction &Function, StringRef Change) : Function(Function) {
  const TargetMachine &Machine = Function.getTarget();
  const Target &BackEnd = Machine.getTarget();
  // llc has no use for a disassembler, so it has not registered any.
  const std::string Registration = ("LLVMInitialize" + Twine(BackEnd.getBackendName()) + "Disassembler").str();
  if (void *Register = dlsym(RTLD_DEFAULT, Registration.c_str()))
    reinterpret_cast<void (*)()>(Register)();
  const std::string Features = (Machine.getTargetFeatureString() + "," + Change).str();
  Subtarget.reset(BackEnd.createMCSubtargetInfo(Machine.getTargetTriple(), Machine.getTargetCPU(), Features));
  Encoder.reset(BackEnd.createMCCodeEmitter(*Function.getSubtarget().getInstrInfo(), Function.getContext()));
  Decoder.reset(BackEnd.createMCDisassembler(*Subtarget, Function.getContext()));
}

std::optional<MCInst> Encodings::sample(unsigned Opcode) const {
  const TargetSubtargetInfo &Info = Function.getSubtarget();
  const MCInstrDesc &Desc = Info.getInstrInfo()->get(Opcode);
  if (!Encoder || !Decoder || Desc.isPseudo())
    return std::nullopt;
  MCInst Instr;
  Instr.setOpcode(Opcode);
  for (auto [Index, Operand] : enumerate(Desc.operands())) {
    const int Class = Info.getInstrInfo()->getOpRegClassID(Operand);
    if (const int Tie = Desc.getOperandConstraint(Index, MCOI::TIED_TO); Tie >= 0) {
      Instr.addOperand(Instr.getOperand(Tie));
    } else if (Class >= 0) {
      const TargetRegisterClass &Registers = *Info.getRegisterInfo()->getRegClass(Class);
      Instr.addOperand(MCOperand::createReg(Registers.getRegister((Index + 1) % Registers.getNumRegs())));
    } else {
      Instr.addOperand(MCOperand::createImm(0));
    }
  }
  return Instr;
}

std::optional<MCInst> Encodings::decoded(const MCInst &Instr) const {
  std::optional<MCInst> Result;
  // An encoder takes its input to be valid, and may crash on any other.
  CrashRecoveryContext::Enable();
  CrashRecoveryContext().RunSafely([&] {
    SmallString<16> Bytes;
    SmallVector<MCFixup> Fixups;
    Encoder->encodeInstruction(Instr, Bytes, Fixups, *Subtarget);
    MCInst Back;
    uint64_t Size = 0;
    if (Decoder->getInstruction(Back, Size, arrayRefFromStringRef(Bytes), 0, nulls()) == MCDisassembler::Success)
      Result = Back;
  });
  return Result;
}

bool Encodings::lacks(unsigned Opcode) const {
  const std::optional<MCInst> Instr = sample(Opcode);
  return Instr && !decoded(*Instr);
}

std::optional<Field> Encodings::field(unsigned Opcode, unsigned Operand) const {
  std::optional<MCInst> Instr = sample(Opcode);
  auto Holds = [&](int64_t Value) {
    Instr->getOperand(Operand).setImm(Value);
    const std::optional<MCInst> Back = decoded(*Instr);
    return Back && Back->getOpcode() == Opcode && Operand < Back->getNumOperands() && Back->getOperand(Operand).isImm() &&
           Back->getOperand(Operand).getImm() == Value;
  };
  if (!Instr || !Holds(0))
    return std::nullopt;
  int64_t Multiple = 1;
  while (Multiple < LargestMultiple && !Holds(Multiple))
    Multiple *= 2;
  auto Furthest = [&](int64_t Step) {
    int64_t Steps = 0;
    while (Steps < LongestWalk && Holds((Steps + 1) * Step))
      ++Steps;
    for (int64_t Power = 2 * LongestWalk; Steps == Power / 2 && Power <= MostSteps && Holds((Power - 1) * Step); Power *= 2)
      Steps = Holds(Power * Step) ? Power : Power - 1;
    return Steps * Step;
  };
  return Field{Furthest(-Multiple), Furthest(Multiple), Multiple};
}

} // namespace eqmir
