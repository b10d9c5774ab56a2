// Makes one AMDGPU object into a code object, as `ld.lld -shared --no-undefined` does.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace eqmir {

llvm::Error link(llvm::StringRef Object, llvm::raw_ostream &Out);

} // namespace eqmir
