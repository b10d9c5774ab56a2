#include "intake.h"

#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace eqmir {
namespace {

/// LLVM 24 takes a buffer's unsigned number of records at any width, and 23 at 64 bits.
void widenRecords(Function &Narrow) {
  constexpr unsigned Records = 2;
  if (Narrow.arg_size() != 4 || !Narrow.getArg(Records)->getType()->isIntegerTy() || Narrow.getArg(Records)->getType()->getIntegerBitWidth() >= 64)
    return;
  Narrow.setName("");
  for (User *Each : make_early_inc_range(Narrow.users()))
    if (auto *Call = dyn_cast<CallInst>(Each)) {
      IRBuilder<> Builder(Call);
      SmallVector<Value *> Arguments(Call->args());
      Arguments[Records] = Builder.CreateZExt(Arguments[Records], Builder.getInt64Ty());
      Call->replaceAllUsesWith(Builder.CreateIntrinsic(Call->getType(), Intrinsic::amdgcn_make_buffer_rsrc, Arguments));
      Call->eraseFromParent();
    }
  if (Narrow.use_empty())
    Narrow.eraseFromParent();
}

} // namespace

void putOffVerifying() { cl::getRegisteredOptions().lookup("disable-auto-upgrade-debug-info")->addOccurrence(0, "", "true"); }

Error fitAndVerify(Module &Unit) {
  for (Function &Each : make_early_inc_range(Unit)) {
    // LLVM would take it for a function that is defined elsewhere.
    if (Each.isIntrinsic() && Each.getIntrinsicID() == Intrinsic::not_intrinsic && !Each.use_empty())
      return createStringError("the intrinsic `" + Each.getName() + "` is unknown");
    // Older device libraries have this on calls, where it never had a meaning.
    for (Instruction &Instr : instructions(Each))
      if (!isa<LoadInst>(Instr))
        Instr.setMetadata(LLVMContext::MD_noundef, nullptr);
    if (Each.getIntrinsicID() == Intrinsic::amdgcn_make_buffer_rsrc)
      widenRecords(Each);
  }
  bool HasBrokenDebugInfo = false;
  if (verifyModule(Unit, &errs(), &HasBrokenDebugInfo))
    return createStringError("the module is not valid");
  if (HasBrokenDebugInfo || getDebugMetadataVersionFromModule(Unit) != DEBUG_METADATA_VERSION)
    if (StripDebugInfo(Unit))
      errs() << "warning: its debug information is not valid, and is dropped\n";
  return Error::success();
}

} // namespace eqmir
