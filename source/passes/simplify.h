#pragma once

#include "analysis/effects.h"
#include "ir/module.h"
#include "passes/remove_dead_code.h"

namespace ombre {

/// Runs the passes that never make code larger, to a fixed point: folding, identities, forwarding of parts, copy
/// propagation, redundancy removal, hoisting, sinking and dead code. No NaN or infinity changes.
///
/// Before Form::Differentiated, derivatives stay as they were too; docs/passes.md lists what that rules out.
///
/// Requires: Form::Values.
/// Ensures:  the same form, and the same signature.
bool simplify(ir::Function& function);
/// For use between other passes: it does not end by sinking work into arms.
bool simplify(ir::Function& function, Effects& effects);

/// One walk with the rewrites that look at one instruction at a time. It leaves dead code behind.
bool simplify_locally(ir::Region& region);

/// Simplifies every function, and removes the parameters, results, functions and globals that nothing needs.
bool simplify(ir::Module& module);

}  // namespace ombre
