// Hands a MachineFunction to Rust as plain arrays, and applies the arrays that come back.
// What Rust does not need to see stays here, and is referred to by number.
#pragma once

#include "words.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"

#include <deque>
#include <string>
#include <vector>

namespace eqmir {

class Bridge {
public:
  /// Rust sees a block that is not `IsWanted` as empty, and it stays as it is.
  explicit Bridge(llvm::MachineFunction &Function, llvm::function_ref<bool(const llvm::MachineBasicBlock &)> IsWanted = nullptr);

  /// Tells Rust one more thing, as an attribute of the function.
  void addAttribute(llvm::StringRef Key, llvm::StringRef Value);
  RawFunction raw() const;
  /// Makes the function what `Result` says. An instruction that did not change is kept as it is.
  void apply(const RawFunction &Result);

  llvm::MachineFunction &Function;
  /// The instructions, by their origin numbers.
  std::vector<llvm::MachineInstr *> Originals;
  /// The instructions that `apply` changed or made.
  std::vector<llvm::MachineInstr *> Rewritten;
  /// The operands that Rust knows only by number.
  std::vector<llvm::MachineOperand> Symbols;

private:
  Text keep(std::string Words);
  RawOperand describe(const llvm::MachineInstr &Instr, unsigned Index);
  llvm::MachineOperand operand(const RawFunction &Result, const RawOperand &Raw);
  bool update(llvm::MachineInstr &Instr, const RawFunction &Result, const RawInstr &Raw, const RawOperand *Operands);
  llvm::MachineInstr *create(const RawFunction &Result, const RawInstr &Raw, const RawOperand *Operands);
  void applyControlFlow(const RawFunction &Result);
  void eraseOtherBlocks(const RawFunction &Result);

  Words Names;
  std::deque<std::string> Strings;
  std::vector<Text> Attributes;
  std::vector<uint32_t> Classes, LiveIns;
  std::vector<RawBlock> Blocks;
  std::vector<RawEdge> Edges;
  std::vector<RawInstr> Instrs;
  std::vector<RawOperand> Operands;

  llvm::DenseMap<llvm::MachineOperand, uint32_t> SymbolNumbers;
  llvm::DenseMap<const llvm::MachineBasicBlock *, uint32_t> BlockIds;
  std::vector<llvm::MachineBasicBlock *> BlocksById;
};

} // namespace eqmir
