// What each of the plugin's passes shares: the options, and the call into Rust.
#pragma once

#include "bridge.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include "llvm/Target/TargetMachine.h"

#include <optional>

namespace eqmir {

/// A change to LLVM's pipeline of machine passes. LLVM's own list of those may not exist yet when a static program starts,
/// so each waits in ours until `runHooks` is registered there.
struct PipelineHook {
  explicit PipelineHook(llvm::PassConfigCallback Change);
};
void runHooks(llvm::TargetMachine &Machine, llvm::PassManagerBase &Passes, llvm::TargetPassConfig *Config);

/// -eqmir-disable and -eqmir-stats.
bool isDisabled();
bool wantsStats();
void disable();

/// Whether -eqmir-rules names any file. One may describe a target of the user's own.
bool hasUsersRules();

/// Whether some pass of ours is for this target.
bool isOurs(const llvm::Triple &Target);

/// Says why a function, or a whole module, is left to LLVM: under -eqmir-stats, and as a missed remark.
void tellIdle(const llvm::Function &Left, const llvm::Twine &Why);
void tellIdle(const llvm::Module &Unit, const llvm::Twine &Why);

/// Whether to touch the pipeline at all: not at -O0, and not under -eqmir-disable.
bool isEnabled(const llvm::TargetMachine &Machine);

/// The same, on a 32-bit ARM target.
bool isEnabledOnArm(const llvm::TargetMachine &Machine);

/// Whether -eqmir-only, -eqmir-skip and -eqmir-strategy leave this function to us.
bool isSelected(const llvm::MachineFunction &Function);

using Entry = llvm::function_ref<Verdict(const RawFunction *, const RawOptions *, const Host *)>;

/// Calls Rust on the function, and reports what it says. Returns whether the function changed, or
/// nothing if Rust leaves it to LLVM: for a CPU that it does not know, or after a failure.
std::optional<bool> run(Bridge &Function, Entry Rust);

/// The same, for the passes of one stage.
std::optional<bool> run(Bridge &Function, RawStage Stage);

/// The ID of one of LLVM's passes, by its command-line name.
llvm::AnalysisID passNamed(llvm::StringRef Name);

/// Puts our pass wherever the pipeline has LLVM's, also for -start-before, -stop-after and the like.
void replacePass(llvm::TargetPassConfig &Config, llvm::StringRef Stock, llvm::AnalysisID Ours);

/// Runs one of LLVM's passes, for a function that we leave to it.
bool runStockPass(llvm::Pass &Stock, llvm::MachineFunction &Function);

/// The same, for a pass that needs no analysis.
bool runStockPass(llvm::AnalysisID Id, llvm::MachineFunction &Function);

} // namespace eqmir
