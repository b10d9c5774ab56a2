// Learns what an opcode can encode, which LLVM's tables do not say, by encoding it and decoding the result.
#pragma once

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCSubtargetInfo.h"

#include <optional>

namespace eqmir {

/// The constants that an operand takes.
struct Field {
  int64_t Least, Most, Multiple;
};

class Encodings {
public:
  /// `Change` is added to the function's features.
  Encodings(const llvm::MachineFunction &Function, llvm::StringRef Change);

  /// Whether the CPU is seen to lack the opcode. A pseudo-instruction has no encoding to tell by.
  bool lacks(unsigned Opcode) const;

  /// A run of constants around 0 that all come back as they went in.
  std::optional<Field> field(unsigned Opcode, unsigned Operand) const;

private:
  std::optional<llvm::MCInst> sample(unsigned Opcode) const;
  /// Nothing if the bytes are no instruction of this CPU.
  std::optional<llvm::MCInst> decoded(const llvm::MCInst &Instr) const;

  const llvm::MachineFunction &Function;
  std::unique_ptr<llvm::MCSubtargetInfo> Subtarget;
  std::unique_ptr<llvm::MCCodeEmitter> Encoder;
  std::unique_ptr<llvm::MCDisassembler> Decoder;
};

} // namespace eqmir
