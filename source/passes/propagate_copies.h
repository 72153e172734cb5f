#pragma once

#include "ir/module.h"

namespace ombre {

/// Replaces results and carried values that only pass on a value which is already at hand: those that all arms agree
/// on, that repeat the condition or another result, or that a loop never changes.
///
///   %a, %b = if %c { yield %x, true }
///            else  { yield %x, false }    =>   yield %x, %c
///   yield %a, %b
///
/// Requires: Form::Values.
bool propagate_copies(ir::Module& module);
/// As a `Rule`.
bool propagate_copies(ir::Instruction& instruction);

}  // namespace ombre
