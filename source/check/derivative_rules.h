// Which functions are differentiable, and the custom derivatives and primal substitutes that they have.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Records a function that says `[ForwardDerivativeOf(f)]` or the like, to be attached when `f` is asked about.
void note_rule_attributes(Checker& c, Function& function);

/// It is marked `[Differentiable]`, so its body gives its derivatives.
bool has_differentiable_body(const Function& function);
/// By its body, by a rule, or by `[TreatAsDifferentiable]`.
bool is_differentiable(Checker& c, Function& function);

/// It is marked `[ForwardDifferentiable]`, and nothing else gives it a derivative.
bool is_forward_only(Checker& c, Function& function);

/// The rule for an instance, if it has one. It has the parameter types of the derivative.
std::optional<Callee> find_rule(Checker& c, const Callee& primal, RuleKind kind);
bool has_any_rule(Checker& c, const Callee& callee);

/// Checks the rule attributes on a function of the user's.
void check_rule_attributes(Checker& c, Function& function);
/// Checks a call of `fwd_diff(f)` or `bwd_diff(f)`.
void check_derivative_use(Checker& c, const Callee& callee, Location location);

}  // namespace ombre::check
