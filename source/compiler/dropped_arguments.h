#pragma once

#include <vector>

#include "base/diagnostics.h"
#include "ir/module.h"

namespace ombre {

/// A warning for each place where the derivative of a differentiated argument is dropped unasked, if a result depends
/// on what is made from that value: at an `untrack`, in memory, or in bits.
///
/// The checker reports most of these sooner and in the source's own terms, but it cannot see through interfaces,
/// lambdas and generics. Here every call is known, so this is what keeps such a loss from being silent. Memory and
/// arrays count as a whole, whatever the index and the order of the accesses.
///
/// Requires: Form::StaticMemory. It is more exact on optimised code.
std::vector<Diagnostic> find_dropped_arguments(ir::Module& module);

}  // namespace ombre
