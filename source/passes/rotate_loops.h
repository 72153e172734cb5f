#pragma once

#include "ir/module.h"

namespace ombre {

/// Moves an exit test from the top of a counted loop to its bottom. The body then has one branch less, which spares
/// SIMD lanes a mask, and the backward sweep a tape of the test and an idle trip.
///
///   loop %n, %t0 (%i, %t) {                       if (%t0 > 0.1) {
///     %next = if (%t > 0.1) { step(%t) }    =>      loop %n, %t0 (%i, %t) {
///             else { %t }                             %next = step(%t)
///     yield %t > 0.1, %next                           yield %next > 0.1, %next
///   }                                             } }
///
/// Requires: Form::Values. It leaves work for `simplify`.
bool rotate_loops(ir::Module& module);
bool rotate_loops(ir::Function& function);

}  // namespace ombre
