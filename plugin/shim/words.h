// Numbers the names of opcodes, classes, registers and subregisters, which is how Rust is told of them.
#pragma once

#include "interface.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

#include <vector>

namespace eqmir {

enum class Vocabulary : unsigned { Opcode, Class, Register, SubReg };

/// A thread's words. They are only added to, so both sides look each one up once.
class Words {
public:
  Words(const llvm::Target &Target, const llvm::TargetSubtargetInfo &Subtarget);

  /// The spelling of each word so far. No two are alike.
  static Slice<Text> all();
  /// The word for one of LLVM's numbers.
  uint32_t word(Vocabulary Of, unsigned Number) {
    const auto &Own = Vocabularies[unsigned(Of)].Words;
    const auto Found = Own.find(Number);
    return Found == Own.end() ? add(Of, Number) : Found->second;
  }
  /// LLVM's number for a word. `Added` are those that a result has beyond `all`.
  unsigned number(Vocabulary Of, uint32_t Word, Slice<Text> Added);

private:
  /// One vocabulary of one target.
  struct Known {
    llvm::DenseMap<unsigned, uint32_t> Words;
    /// By word, and `None` where that is not known.
    std::vector<unsigned> Numbers;
    /// LLVM has no index by name. This one has what was looked up, and all numbers below `Next`.
    llvm::StringMap<unsigned> Index;
    unsigned Next = 0;
  };

  uint32_t add(Vocabulary Of, unsigned Number);
  std::string spelling(Vocabulary Of, unsigned Number) const;
  unsigned lookUp(Vocabulary Of, llvm::StringRef Name) const;

  const llvm::TargetSubtargetInfo &Subtarget;
  Known *Vocabularies;
};

} // namespace eqmir
