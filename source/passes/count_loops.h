#pragma once

#include "ir/module.h"

namespace ombre {

/// Gives a count to loops that step an integer towards a bound, and computes induction variables from the loop's index.
/// Such a loop can be unrolled, reversed with nothing saved, and run for all SIMD lanes together.
///
///   loop no_count, %a (%k, %i) {                     %count = max(%n - %a, 0)
///     %again, %next = if (%i < %n) {           =>    loop %count (%k) {
///       body(%i); yield true, %i + 1                   body(%a + %k)
///     } else { yield false, %i }                       yield true
///     yield %again, %next                            }
///   }
///
/// Other exits stay as they are. A loop whose variable may wrap around keeps its meaning.
///
/// Requires: Form::Values, with the bound and the step hoisted. It leaves work for `simplify`.
bool count_loops(ir::Module& module);
bool count_loops(ir::Function& function);

}  // namespace ombre
