#pragma once

#include "ir/module.h"

namespace ombre {

/// Removes branches that are decided and loops that run at most once, turns small branches into selects, and joins an
/// `if` to the one before it when that one settles its condition.
///
///   %go = if %c { yield false }           if %c {}
///         else  { a(); yield %d }   =>    else  { a(); if %d { b() } }
///   if %go { b() }
///
/// Requires: Form::Values.
/// Ensures:  no code is duplicated.
bool simplify_control_flow(ir::Module& module);
/// As a `Rule`.
bool simplify_control_flow(ir::Instruction& instruction);

}  // namespace ombre
