#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Drops a loop that clears a local array, if each element is written again before any is read.
///
///   loop 32 (%i) { write %y, 0.0, %i }
///   loop 32 (%i) { write %y, %sum, %i }   =>   loop 32 (%i) { write %y, %sum, %i }
///
/// Requires and ensures: Form::InPlace.
void drop_dead_fills(ir::Function& function);

}  // namespace ombre::cpu
