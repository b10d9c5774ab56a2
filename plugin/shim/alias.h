// Tells Rust what LLVM knows of each access to memory.
#pragma once

#include "bridge.h"

#include <string>

namespace eqmir {

/// A word for each instruction, which plugin/src/pipeline.rs reads. Each fact holds across the iterations of a loop.
std::string describeAccesses(const Bridge &Handed);

} // namespace eqmir
