// The bridges between the language's derivative functions, which take pairs, and the IR's, which take tangents.
#pragma once

#include "lower/context.h"

namespace ombre::lower {

/// Gives `fwd_diff(f)` or `bwd_diff(f)` a body, around a `forward_call` or `backward_call` of `f`.
void lower_derivative_function(Context& context, const typed::Function& source, ir::Function& function);

/// Sets the function's rules, each in a wrapper with the signature that autodiff expects.
void lower_rules(Context& context, const typed::Function& source, ir::Function& function);

/// Gives a body to a function that has only a substitute or a forward rule.
void define_by_rule(ir::Function& function);

}  // namespace ombre::lower
