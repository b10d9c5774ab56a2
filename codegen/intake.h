// Takes in IR that another version of LLVM may have written.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace eqmir {

/// LLVM's readers otherwise abort on a module that is not valid as it stands.
void putOffVerifying();

/// Respells what this LLVM can say in another way. Anything else that it does not know is an error.
llvm::Error fitAndVerify(llvm::Module &Unit);

} // namespace eqmir
