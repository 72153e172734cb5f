#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Leaves only the copies and sums that the emitter does better than plain accesses would.
///
/// - A mapped kernel's array argument that it reads piece by piece is first copied whole, as one transposition.
/// - A `copy` becomes a loop unless it transposes an element of a buffer.
/// - An `accumulate`, or an `atomic_add` of floats whose result is unused, becomes a read and a write where the
///   invocation owns the address; an `accumulate` where the kernel does nothing else with the buffer, so that threads
///   may add in private; and atomic additions elsewhere.
/// - An `allocate` moves down to its first use, though not into a loop. The less control flow lies between an array and
///   its writes, the fewer of those need a mask.
///
/// Requires and ensures: Form::InPlace.
void lower_memory(ir::Module& module);

}  // namespace ombre::cpu
