#pragma once

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre {

/// Moves work that is the same on every trip to before its loop, where that is safe even if the loop would have skipped
/// it. Cheap work stays if too many values would have to be held across the loop.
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
