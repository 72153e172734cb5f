#pragma once

#include "ir/module.h"

namespace ombre {

/// Makes each region run to its `yield`, because reverse mode needs one place to start walking backwards from, and SIMD
/// lanes cannot jump.
///
///   scope (%break) {                  loop {
///     loop {                            a()
///       a()                             %again = if %c { yield false }
///       if %c { leave %break }    =>             else { b(); yield true }
///       b()                             yield %again
///       yield true                    }
///     }
///   }
///
/// What follows an `if` moves into the one arm that can reach it. Where several arms can, or the nesting would grow too
/// deep, it goes under a test of a flag that the `if` yields.
///
/// Requires: Form::Lowered.
/// Ensures:  Form::SingleExit. Effects keep their order; no code is duplicated.
bool remove_early_exits(ir::Module& module);

}  // namespace ombre
