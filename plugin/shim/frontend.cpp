// In clang, says so where a step ends in bitcode. No machine pass runs there.
#include "pass.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Passes/PassBuilder.h"

#include <dlfcn.h>

using namespace llvm;

namespace eqmir {
namespace {

struct TellOfBitcode : PassInfoMixin<TellOfBitcode> {
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &Unit, ModuleAnalysisManager &) {
    tellIdle(Unit, "this step only emits bitcode");
    return PreservedAnalyses::all();
  }
};

/// The flag that loads this library where the bitcode becomes machine code, if that is in a link.
std::optional<std::string> flagForLink(const clang::CompilerInstance &Clang) {
  Dl_info Library{};
  dladdr(reinterpret_cast<void *>(&flagForLink), &Library);
  const clang::LangOptions &Language = Clang.getLangOpts();
  const bool IsLinked = Clang.getCodeGenOpts().PrepareForLTO || Language.GPURelocatableDeviceCode || Language.OffloadingNewDriver;
  if (Language.OpenMPIsTargetDevice || (Language.CUDAIsDevice && IsLinked))
    return std::string("-Xoffload-linker -mllvm=-load=") + Library.dli_fname;
  if (Clang.getCodeGenOpts().PrepareForLTO)
    return std::string("-Wl,-mllvm,-load=") + Library.dli_fname;
  return std::nullopt;
}

struct Frontend : clang::PluginASTAction {
  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const clang::CompilerInstance &, const std::vector<std::string> &) override { return true; }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &Clang, StringRef) override {
    const auto Action = Clang.getFrontendOpts().ProgramAction;
    const bool IsBitcode = Action == clang::frontend::EmitBC || Action == clang::frontend::EmitLLVM;
    if (IsBitcode && isOurs(Triple(Clang.getTargetOpts().Triple)) && !isDisabled()) {
      Clang.getCodeGenOpts().PassBuilderCallbacks.push_back([](PassBuilder &Builder) {
        Builder.registerOptimizerLastEPCallback([](ModulePassManager &Passes, auto, auto) { Passes.addPass(TellOfBitcode()); });
      });
      // This is no diagnostic of clang's, so that -Werror does not fail a build that passed without it.
      const std::optional<std::string> Flag = flagForLink(Clang);
      if (Flag && !Clang.getDiagnostics().getIgnoreAllWarnings())
        errs() << "warning: eqmir: machine code is made only when this is linked; load the plugin there instead, with `"
               << *Flag << "`, or use `eqmir wrap`\n";
    }
    return std::make_unique<clang::ASTConsumer>();
  }
};

/// llc and lld have no clang in them, and so none of the symbols that this needs.
const bool IsRegistered = [] {
  if (!dlsym(RTLD_DEFAULT, "_ZN5clang15PluginASTAction6anchorEv"))
    return false;
  static clang::FrontendPluginRegistry::Add<Frontend> Registration("eqmir", "say where eqmir cannot act");
  return true;
}();

} // namespace
} // namespace eqmir
