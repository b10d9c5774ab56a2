// Carries the places that LLVM's allocator has given to VGPRs to Rust, and new ones back.
#pragma once

#include "bridge.h"

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveRegMatrix.h"
#include "llvm/CodeGen/VirtRegMap.h"

namespace eqmir {

class Assignments {
public:
  Assignments(llvm::MachineFunction &Function, llvm::LiveIntervals &Intervals, llvm::VirtRegMap &Map);

  /// How many VGPRs the function has, or 0 if it has AGPRs too.
  unsigned count() const { return Count; }
  void describe(Bridge &Handed) const;
  /// Moves the registers, unless LLVM finds that one cannot be at its new place.
  bool apply(llvm::ArrayRef<RawAssignment> New, llvm::LiveRegMatrix &Matrix);

private:
  std::optional<unsigned> number(llvm::MCRegister Reg) const;
  unsigned bitsOf(llvm::Register Reg) const;
  llvm::MCRegister placeOf(const llvm::MachineOperand &Operand) const;
  void addSegments(Bridge &Handed, const llvm::LiveRange &Range, unsigned Word, unsigned Halves) const;
  void addVirtual(Bridge &Handed, llvm::Register Reg, uint64_t LowHalf) const;
  void addPhysical(Bridge &Handed, unsigned Number) const;

  llvm::MachineFunction &Function;
  llvm::MachineRegisterInfo &Registers;
  const llvm::TargetRegisterInfo &Info;
  llvm::LiveIntervals &Intervals;
  llvm::VirtRegMap &Map;
  /// The class of all single VGPRs.
  const llvm::TargetRegisterClass *Words;
  std::vector<llvm::Register> Members;
  unsigned Count = 0;
};

} // namespace eqmir
