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

/// Marks the floats in `value` for which a rule has no derivative: `value` is a parameter or a result of the function
/// that has the rule, and `tracking` is how the rule takes it. `what` names it in an error.
ir::Value* mark_uncovered(ir::Builder& builder, const typed::Type& type, typed::Tracking tracking, ir::Value* value,
                          const std::string& what);

/// Marks what is read from a field of `type`, whose `dadd` reverse mode would have to call.
ir::Value* mark_custom_sum(ir::Builder& builder, const typed::Type& type, ir::Value* field);

}  // namespace ombre::lower
