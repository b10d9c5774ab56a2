// What LLVM knows of each access to memory, as the library's `Access` has it.
#pragma once

#include "interface.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineMemOperand.h"

namespace eqmir {

/// Everything but the alias facts.
RawAccess describeAccess(const llvm::MachineMemOperand &Access);

/// The memory operand for an access that was `Old`. It has no alias metadata.
llvm::MachineMemOperand *changeAccess(llvm::MachineFunction &Function, const llvm::MachineMemOperand &Old, const RawAccess &New);

/// The objects and the classes of a function's accesses. Each fact holds across the iterations of a loop.
class AliasFacts {
public:
  explicit AliasFacts(const llvm::MachineFunction &Function);
  void add(const llvm::MachineMemOperand &Access, RawAccess &Raw);

private:
  llvm::DenseMap<const llvm::Value *, uint32_t> Objects;
  llvm::DenseMap<llvm::AAMDNodes, unsigned> Classes;
  /// For each class, a bit for each that it never meets.
  llvm::SmallVector<uint64_t> Apart;
};

} // namespace eqmir
