#pragma once

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre {

/// Removes all that no effect and no result of the function depends on. Code is dead until it is shown to be needed, so
/// carried values that only feed each other go too, as do loops with no effects: those are taken to end.
///
///   %n, %s, %t = loop %c, 0, 1 (%i, %a, %b) {       %n, %s = loop %c, 0 (%i, %a) {
///     yield true, %a + %i, %b * 2              =>     yield true, %a + %i
///   }                                               }
///   yield %s                                        yield %s
///
/// Requires: Form::Values.
/// Ensures:  the same signature.
bool remove_dead_code(ir::Module& module);
bool remove_dead_code(ir::Function& function, Effects& effects);

}  // namespace ombre
