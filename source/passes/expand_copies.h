#pragma once

#include "ir/module.h"

namespace ombre {

/// Replaces each `copy` with a loop of reads and writes, for targets that cannot move a whole array.
///
///   copy %to, %from    =>    loop 64 (%i) { write %to, (read %from, %i), %i }
///
/// Requires and ensures: Form::InPlace.
bool expand_copies(ir::Module& module);

}  // namespace ombre
