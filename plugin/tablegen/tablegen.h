// What the table generator needs to know about a target beyond LLVM's generic interfaces.
#pragma once

#include "../shim/versions.h"

#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

#include <memory>
#include <string>
#include <vector>

/// A CPU, with the features that decide its operands' register classes.
struct Variant {
  std::string Cpu, Features;
  const llvm::TargetSubtargetInfo *Subtarget = nullptr;
};

class TargetFacts {
public:
  virtual ~TargetFacts() = default;
  virtual const char *triple() const = 0;
  /// The variants of `Cpu` to tabulate; none for a CPU that eqmir does not support.
  virtual std::vector<std::string> variants(llvm::StringRef Cpu) const = 0;
  /// Whether the opcode appears in SSA Machine IR.
  virtual bool wanted(const llvm::MCInstrDesc &Desc, llvm::StringRef) const = 0;
  /// The name that rules use for an operand, or nothing to number it.
  virtual std::string operandName(const llvm::MCInstrInfo &Info, unsigned Opcode,
                                  unsigned Index) const = 0;
  /// The immediates that an operand takes in place of a register, or "-".
  virtual std::string operandKind(const llvm::MCInstrInfo &Info, unsigned Opcode,
                                  unsigned Index) const = 0;
  virtual std::vector<std::string> tags(const llvm::MCInstrInfo &Info, unsigned Opcode) const = 0;
  /// A mask of the register files that the class draws on.
  virtual unsigned bank(const llvm::TargetRegisterClass &Class) const = 0;
  virtual bool available(const llvm::Target &Target, const Variant &On, unsigned Opcode) = 0;
  /// The features of the CPU that a function may switch off, and lose opcodes by it.
  virtual std::vector<std::string> optionalFeatures(const Variant &) const { return {}; }
  /// Opcodes that only eqmir has, each with its `shape` record.
  virtual std::vector<std::pair<std::string, std::string>>
  pseudos(const llvm::TargetRegisterInfo &) const {
    return {};
  }
  /// Prints records of the target's own, after the common ones.
  virtual void printExtra(const std::vector<Variant> &, llvm::raw_ostream &) {}
};

/// Makes a target known to the generator, under the name of its source file.
struct RegisterFacts {
  RegisterFacts(const char *Name, std::unique_ptr<TargetFacts> (*Make)());
};
