// What a function's IR promises of its arguments, of what it loads, and of its constants.
#pragma once

#include "bridge.h"

#include <optional>

namespace eqmir {

class Promises {
public:
  explicit Promises(const llvm::Function &Source);

  /// Of the IR's load that the access is, if its pointer has no other use.
  RawPromise of(const llvm::MachineMemOperand &Access) const;

  /// Up to the first that is not passed as it is.
  std::vector<RawPromise> arguments() const;

  /// If the operand is the start of a small constant that nothing outside the module can replace.
  std::optional<RawTable> table(const llvm::MachineOperand &Symbol, uint32_t Number) const;

private:
  bool freezes() const;

  const llvm::Function &Source;
  mutable std::optional<bool> Freezes;
};

} // namespace eqmir
