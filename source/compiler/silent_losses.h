#pragma once

#include <vector>

#include "base/diagnostics.h"
#include "ir/module.h"

namespace ombre {

/// A warning for each place where a value that depends on a buffer with a gradient turns into bits, if a number made
/// from those bits reaches a result. That number is a constant to autodiff. Also one for each call to a function with a
/// custom derivative that stores such a value, or overwrites one: the derivative knows nothing of that memory.
///
/// The checker cannot tell: any kernel may be differentiated, and only the host knows which buffers have gradients.
/// Memory counts as a whole, whatever the index and the order of the accesses.
///
/// Requires: Form::StaticMemory.
std::vector<Diagnostic> find_buffer_losses(ir::Module& module);

}  // namespace ombre
