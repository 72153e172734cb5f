#pragma once

#include "autodiff/bits/rider_memory.h"

namespace ombre::autodiff {

/// Gives each field of each integer in `function` its rider; see follow_bits.h. Its callees and callers need the same.
void add_riders(ir::Function& function, const FieldFlow& flow, PossibleBits& possible, RiderMemory& memory);

}  // namespace ombre::autodiff
