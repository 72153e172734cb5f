#pragma once

#include "runtime/cuda/driver.h"

namespace ombre::runtime::cuda {

/// Starts a kernel that adds each of `count` floats at `from` to the one at `to`. Where the first is zero, the second
/// is not touched, and need not be a float. Needs a current context.
void add_floats(const Device& device, Address to, Address from, size_t count, Stream stream);

/// The same for halves at `to`, each of which gets two of the `count` floats.
void add_pairs_to_halves(const Device& device, Address to, Address from, size_t count, Stream stream);

}  // namespace ombre::runtime::cuda
