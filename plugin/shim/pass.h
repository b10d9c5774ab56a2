// What each of the plugin's passes shares: the options, and the call into Rust.
#pragma once

#include "bridge.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"

#include <optional>

namespace eqmir {

/// Whether to touch the pipeline at all: not at -O0, and not under -eqmir-disable.
bool isEnabled(const llvm::TargetMachine &Machine);

/// The same, on a 32-bit ARM target.
bool isEnabledOnArm(const llvm::TargetMachine &Machine);

/// Whether -eqmir-only and -eqmir-skip leave this function to us.
bool isSelected(const llvm::MachineFunction &Function);

/// Calls Rust on the function, and reports what it says. Returns whether the function changed, or
/// nothing if Rust does not support its CPU.
std::optional<bool> run(Bridge &Function, Entry Rust, bool *IsCrowded = nullptr);

/// The ID of one of LLVM's passes, by its command-line name.
llvm::AnalysisID passNamed(llvm::StringRef Name);

/// Puts our pass wherever the pipeline has LLVM's, also for -start-before, -stop-after and the like.
void replacePass(llvm::TargetPassConfig &Config, llvm::StringRef Stock, llvm::AnalysisID Ours);

/// Runs one of LLVM's passes, for a function that we leave to it.
bool runStockPass(llvm::Pass &Stock, llvm::MachineFunction &Function);

/// The same, for a pass that needs no analysis.
bool runStockPass(llvm::AnalysisID Id, llvm::MachineFunction &Function);

} // namespace eqmir
