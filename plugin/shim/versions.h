// All that differs between the versions of LLVM that the shim and the table generator are built against.
#pragma once

#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Function.h"
#include "llvm/MC/MCContext.h"

#include <memory>
#include <string>
#include <vector>

namespace eqmir {

/// For what 22 gives by pointer, and 23 by reference.
template <typename T> const T &target(const T *Pointer) { return *Pointer; }
template <typename T> const T &target(const T &Reference, std::enable_if_t<std::is_class_v<T>, int> = 0) { return Reference; }

inline std::vector<const llvm::TargetRegisterClass *> classesOf(const llvm::TargetRegisterInfo &Info) {
  std::vector<const llvm::TargetRegisterClass *> All;
  for (unsigned Number = 0; Number < Info.getNumRegClasses(); ++Number)
    All.push_back(Info.getRegClass(Number));
  return All;
}

#if LLVM_VERSION_MAJOR == 22

/// How AMDGPU's generated functions take an opcode.
using MappedOpcode = unsigned short;

/// AMDGPU's kinds of operand that 22 lacks, by their numbers in this version. No CPU of ours has one.
inline constexpr std::initializer_list<unsigned> NewOperandKinds = {};

/// Whether `si-fix-sgpr-copies` takes the low half of a VGPR for the high one.
inline constexpr bool LosesHighHalves = false;

/// The name of a feature or a CPU.
template <typename Row> llvm::StringRef keyOf(const Row &Each) { return Each.Key; }

inline std::unique_ptr<llvm::MCContext> makeContext(const llvm::Triple &Target, const llvm::MCAsmInfo &Asm, const llvm::MCRegisterInfo &Registers,
                                                    const llvm::MCSubtargetInfo &Subtarget) {
  return std::make_unique<llvm::MCContext>(Target, &Asm, &Registers, &Subtarget);
}

/// Keys and values by turns, for what 22 says in string attributes and this version does not.
inline std::vector<std::string> respeltAttributes(const llvm::Function &) { return {}; }

#else

using MappedOpcode = unsigned;

inline constexpr std::initializer_list<unsigned> NewOperandKinds = {11, 15};

inline constexpr bool LosesHighHalves = true;

template <typename Row> llvm::StringRef keyOf(const Row &Each) { return Each.key(); }

inline std::unique_ptr<llvm::MCContext> makeContext(const llvm::Triple &Target, const llvm::MCAsmInfo &Asm, const llvm::MCRegisterInfo &Registers,
                                                    const llvm::MCSubtargetInfo &Subtarget) {
  return std::make_unique<llvm::MCContext>(Target, Asm, Registers, Subtarget);
}

inline std::vector<std::string> respeltAttributes(const llvm::Function &Source) {
  auto Spell = [&](const llvm::fltSemantics &Type) {
    const llvm::DenormalMode Mode = Source.getDenormalMode(Type);
    return (llvm::denormalModeKindName(Mode.Output) + "," + llvm::denormalModeKindName(Mode.Input)).str();
  };
  return {"denormal-fp-math", Spell(llvm::APFloat::IEEEdouble()), "denormal-fp-math-f32", Spell(llvm::APFloat::IEEEsingle())};
}

#endif

} // namespace eqmir
