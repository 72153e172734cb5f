#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Drops the local array in which a loop gathers the gradient of an array that all invocations share. It would be
/// cleared, added to, and then added to the buffer.
///
///   %sums = loop 8, zero (%i, %a) {                           loop 8 (%i) {
///     yield (insert %a, (add (extract %a, %i), %x), %i)  =>     accumulate @gradient, %x, 0, %i
///   }                                                         }
///   accumulate @gradient, %sums, 0
///
/// Requires and ensures: Form::Differentiated, with vectors whole.
void accumulate_directly(ir::Module& module);

}  // namespace ombre::cpu
