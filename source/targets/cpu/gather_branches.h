#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Moves a short branch that only computes up to an earlier one on the same condition. `simplify` then makes them one,
/// whose arms share their work, and the code after it is straight.
///
///   %a = if %dense { ... }              %a = if %dense { ... }
///   %x = read @table, %a          =>    %b = if %dense { ... }
///   %b = if %dense { ... }              %x = read @table, %a
///
/// Requires and ensures: Form::Differentiated.
void gather_branches(ir::Module& module);

}  // namespace ombre::cpu
