// Hands a MachineFunction to Rust as plain arrays, and applies the arrays that come back.
// What Rust does not need to see stays here, and is referred to by number.
#pragma once

#include "words.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"

#include <optional>
#include <vector>

namespace eqmir {

/// Alias facts take time to find, and only some stages use them.
enum class Facts { Plain, WithAliasing };

class Bridge {
public:
  /// Rust sees a block that is not `IsWanted` as empty, and it stays as it is.
  explicit Bridge(llvm::MachineFunction &Function, Facts Wanted = Facts::Plain,
                  llvm::function_ref<bool(const llvm::MachineBasicBlock &)> IsWanted = nullptr);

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
  /// In the order of the function's blocks.
  std::vector<RawBlock> Blocks;
  /// For a caller to fill in. `apply` puts the new assignments here.
  std::vector<RawAssignment> Assignments;
  std::vector<RawSegment> Segments;
  std::vector<uint32_t> Partners;
  /// What the first stage wants of the later ones, once it has succeeded.
  std::optional<Plan> Later;

private:
  RawOperand describe(const llvm::MachineInstr &Instr, unsigned Index);
  llvm::MachineOperand operand(const RawFunction &Result, const RawOperand &Raw);
  bool update(llvm::MachineInstr &Instr, const RawFunction &Result, const RawInstr &Raw, const RawOperand *Operands);
  llvm::MachineInstr *create(const RawFunction &Result, const RawInstr &Raw, const RawOperand *Operands);
  void applyControlFlow(const RawFunction &Result);
  void eraseOtherBlocks(const RawFunction &Result);

  Words Names;
  const std::vector<std::string> Respelt;
  std::vector<Text> Attributes, Assembly;
  std::vector<uint32_t> Classes, LiveIns;
  std::vector<RawEdge> Edges;
  std::vector<RawInstr> Instrs;
  std::vector<RawOperand> Operands;
  std::vector<RawAccess> Accesses;
  std::vector<RawPromise> Arguments;
  std::vector<RawTable> Tables;

  llvm::DenseMap<llvm::MachineOperand, uint32_t> SymbolNumbers;
  llvm::DenseMap<const llvm::MachineBasicBlock *, uint32_t> BlockIds;
  std::vector<llvm::MachineBasicBlock *> BlocksById;
};

} // namespace eqmir
