#pragma once

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre {

/// Moves work that is the same on every trip to before its loop. What must not run in vain, such as a read that may be
/// out of range, moves only if the first trip surely does it; a loop that may have no trips goes under an `if` for
/// that. Cheap work stays if too many values would have to be held across the loop.
///
/// Before autodiff, this also takes the work's derivative out of the reverse loop.
///
///   loop %n (%i) {                  %s = sqrt %x
///     %s = sqrt %x            =>    loop %n (%i) {
///     write @out, %s, %i              write @out, %s, %i
///   }                               }
///
/// Requires: Form::Values.
bool hoist_invariants(ir::Module& module);
bool hoist_invariants(ir::Function& function, Effects& effects);

}  // namespace ombre
