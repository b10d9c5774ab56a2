#include "pass.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"

#include <array>

using namespace llvm;

namespace eqmir {

extern "C" Verdict eqmir_run(RawStage, const RawFunction *, const RawOptions *, const Host *);

namespace {

cl::OptionCategory Category("eqmir options");
/// Outside its option, so that it can still be read at exit.
bool Disable;
cl::opt<bool, true> DisableOption("eqmir-disable", cl::location(Disable), cl::cat(Category), cl::desc("Compile as if the plugin were not loaded"));
cl::opt<bool> Stats("eqmir-stats", cl::cat(Category), cl::desc("Print each function's gain, and the rules behind it"));
cl::opt<bool> Explain("eqmir-explain", cl::cat(Category), cl::desc("Print each change, with its rules"));
cl::opt<bool> Check("eqmir-check", cl::cat(Category), cl::desc("Compare each result with its input by running both"));
cl::opt<bool> NoDefaultRules("eqmir-no-default-rules", cl::cat(Category), cl::desc("Leave out the shipped rules"));
cl::list<std::string> Rules("eqmir-rules", cl::cat(Category), cl::value_desc("path"), cl::desc("Add a rule file, or a folder of them"));
cl::list<std::string> DisabledRules("eqmir-disable-rule", cl::cat(Category), cl::CommaSeparated, cl::value_desc("names"), cl::desc("Switch off rules or sets"));
cl::list<std::string> Only("eqmir-only", cl::cat(Category), cl::CommaSeparated, cl::value_desc("functions"), cl::desc("Leave all other functions to LLVM"));
cl::list<std::string> Skip("eqmir-skip", cl::cat(Category), cl::CommaSeparated, cl::value_desc("functions"), cl::desc("Leave these functions to LLVM"));
cl::list<std::string> Strategies("eqmir-strategy", cl::Hidden, cl::value_desc("name[=function]"), cl::desc("For `eqmir compile --best`"));
cl::opt<bool> NamesGpu("eqmir-name-gpu", cl::Hidden, cl::desc("For `eqmir wrap --stats`, which may compile for several"));
cl::opt<std::string> Watched("eqmir-why-not", cl::cat(Category), cl::value_desc("name"), cl::desc("Print what stopped a rule or a pass"));
cl::opt<std::string> Failing("eqmir-fail", cl::ReallyHidden, cl::desc("For tests: make this pass fail, or with STAGE-panic a stage panic"));

enum class Expander { Cheapest, Classic, Peel, Mve };
constexpr StringLiteral ExpanderNames[] = {"", "classic", "peel", "mve"};
cl::opt<Expander> Forced("eqmir-expander", cl::cat(Category), cl::desc("Pipeline every loop that this expander can take"),
                         cl::values(clEnumValN(Expander::Classic, "classic", "Prologues, a kernel and shared epilogues"),
                                    clEnumValN(Expander::Peel, "peel", "Copies peeled from the kernel"),
                                    clEnumValN(Expander::Mve, "mve", "An unrolled kernel and a remainder loop")));
cl::opt<unsigned> MaxGrowth("eqmir-max-growth", cl::cat(Category), cl::init(None), cl::value_desc("instructions"),
                            cl::desc("Let no pipelined loop grow by more than this"));

/// What -eqmir-strategy says for this function, or nothing for the default.
StringRef strategyFor(const MachineFunction &Function) {
  static const StringMap<StringRef> ByFunction = [] {
    StringMap<StringRef> All;
    for (StringRef Each : Strategies)
      All[Each.split('=').second] = Each.split('=').first;
    return All;
  }();
  const StringRef Name = GlobalValue::dropLLVMManglingEscape(Function.getName());
  return ByFunction.lookup(ByFunction.contains(Name) ? Name : "");
}

struct Call {
  Bridge &Function;
  bool Changed = false;
  /// What to say of the whole function, once it is known where that changed.
  std::string Remark;
};

void remark(MachineBasicBlock &Block, const DebugLoc &Place, StringRef Words) {
  MachineFunction &Function = *Block.getParent();
  const DiagnosticLocation Where = Place ? DiagnosticLocation(Place) : DiagnosticLocation(Function.getFunction().getSubprogram());
  MachineOptimizationRemarkEmitter(Function, nullptr).emit([&] {
    return MachineOptimizationRemark("eqmir", "Optimized", Where, &Block) << Words;
  });
}

/// Points at the first instruction that changed in the deepest loop.
void remarkOnChanges(Bridge &Handed, StringRef Words) {
  MachineFunction &Function = Handed.Function;
  MachineDominatorTree Dominators(Function);
  const MachineLoopInfo Loops(Dominators);
  auto Rank = [&](const MachineInstr *Instr) {
    return std::pair(Instr->getDebugLoc() && Instr->getDebugLoc().getLine(), Loops.getLoopDepth(Instr->getParent()));
  };
  const auto Best = max_element(Handed.Rewritten, [&](auto *A, auto *B) { return Rank(A) < Rank(B); });
  if (Best == Handed.Rewritten.end())
    remark(Function.front(), DebugLoc(), Words);
  else
    remark(*(*Best)->getParent(), (*Best)->getDebugLoc(), Words);
}

void say(void *Context, Message Is, Text Raw, uint32_t Block) {
  MachineFunction &Function = static_cast<Call *>(Context)->Function.Function;
  StringRef Words(Raw.Data, Raw.Size);
  if (Is == Message::Stats && NamesGpu && Words.starts_with("eqmir") && Function.getTarget().getTargetTriple().isAMDGCN()) {
    errs() << Words.rtrim() << " [" << Function.getSubtarget().getCPU() << "]\n";
  } else if (Is == Message::Stats) {
    errs() << Words;
  } else if (Is == Message::Idle) {
    tellIdle(Function.getFunction(), Words);
  } else if (Is == Message::Remark && Block == None) {
    static_cast<Call *>(Context)->Remark = Words;
  } else if (Is == Message::Remark) {
    MachineBasicBlock &Loop = *std::next(Function.begin(), Block);
    remark(Loop, Loop.findBranchDebugLoc(), Words);
  } else {
    Function.getFunction().getContext().diagnose(DiagnosticInfoGeneric("eqmir: " + Words, Is == Message::Error ? DS_Error : DS_Warning));
  }
}

void applyResult(void *Context, const RawFunction *Result) {
  static_cast<Call *>(Context)->Function.apply(*Result);
  static_cast<Call *>(Context)->Changed = true;
}

void foresee(void *Context, Plan Later) { static_cast<Call *>(Context)->Function.Later = Later; }

/// LLVM keeps the passes to start and stop at in private fields, which an explicit instantiation may name.
using Limit = AnalysisID TargetPassConfig::*;
std::array<Limit, 4> limits();
template <Limit... All> struct Limits {
  friend std::array<Limit, 4> limits() { return {All...}; }
};
template struct Limits<&TargetPassConfig::StartBefore, &TargetPassConfig::StartAfter, &TargetPassConfig::StopBefore,
                       &TargetPassConfig::StopAfter>;

std::vector<PassConfigCallback> &hooks() {
  static std::vector<PassConfigCallback> All;
  return All;
}

} // namespace

PipelineHook::PipelineHook(PassConfigCallback Change) { hooks().push_back(std::move(Change)); }

void runHooks(TargetMachine &Machine, PassManagerBase &Passes, TargetPassConfig *Config) {
  for (const PassConfigCallback &Change : hooks())
    Change(Machine, Passes, Config);
}

bool isDisabled() { return Disable; }

void disable() { Disable = true; }

bool hasUsersRules() { return !Rules.empty(); }

bool wantsStats() { return Stats; }

bool isEnabled(const TargetMachine &Machine) { return !Disable && Machine.getOptLevel() != CodeGenOptLevel::None; }

bool isEnabledOnArm(const TargetMachine &Machine) {
  return isEnabled(Machine) && (Machine.getTargetTriple().isARM() || Machine.getTargetTriple().isThumb());
}

bool isSelected(const MachineFunction &Function) {
  return (Only.empty() || is_contained(Only, Function.getName())) && !is_contained(Skip, Function.getName()) &&
         strategyFor(Function) != "stock";
}

std::optional<bool> run(Bridge &Function, Entry Rust) {
  const std::vector<Text> Paths(Rules.begin(), Rules.end()), Names(DisabledRules.begin(), DisabledRules.end());
  const RawOptions Options{Paths, Names, strategyFor(Function.Function), Watched.getValue(), Failing.getValue(),
                           ExpanderNames[unsigned(Forced.getValue())], MaxGrowth, LLVM_VERSION_MAJOR, NoDefaultRules, Stats, Explain, Check,
                           MachineOptimizationRemarkEmitter(Function.Function, nullptr).allowExtraAnalysis("eqmir")};
  const RawFunction Input = Function.raw();
  Call State{Function};
  const Host Callbacks{&State, applyResult, say, foresee};
  const Verdict Said = Rust(&Input, &Options, &Callbacks);
  if (Options.Remarks && !State.Remark.empty())
    remarkOnChanges(Function, State.Remark);
  if (Said == Verdict::Declined)
    return std::nullopt;
  return State.Changed;
}

std::optional<bool> run(Bridge &Function, RawStage Stage) {
  return run(Function, [&](const RawFunction *Input, const RawOptions *Options, const Host *Callbacks) {
    return eqmir_run(Stage, Input, Options, Callbacks);
  });
}

AnalysisID passNamed(StringRef Name) {
  const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(Name);
  if (!Info)
    reportFatalUsageError("eqmir: this LLVM has no pass '" + Name + "'");
  return Info->getTypeInfo();
}

void replacePass(TargetPassConfig &Config, StringRef Stock, AnalysisID Ours) {
  const AnalysisID Theirs = passNamed(Stock);
  Config.substitutePass(Theirs, Ours);
  for (Limit Each : limits())
    if (Config.*Each == Theirs)
      Config.*Each = Ours;
}

bool runStockPass(Pass &Stock, MachineFunction &Function) {
  struct Opened : MachineFunctionPass {
    using MachineFunctionPass::runOnMachineFunction;
  };
  return (static_cast<MachineFunctionPass &>(Stock).*&Opened::runOnMachineFunction)(Function);
}

bool runStockPass(AnalysisID Id, MachineFunction &Function) {
  return runStockPass(*std::unique_ptr<Pass>(Pass::createPass(Id)), Function);
}

} // namespace eqmir
