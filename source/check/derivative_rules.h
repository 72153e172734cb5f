// The attributes of functions that concern derivatives, and the custom derivatives and primal substitutes that they
// name.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Records a function that says `[ForwardDerivativeOf(f)]` or the like, to be attached when `f` is asked about.
void note_rule_attributes(Checker& c, Function& function);

/// It says `[Differentiable]`, or one of its kin. A derivative passes through it whether it does or not.
bool has_differentiable_attribute(const Function& function);
/// It says `[TreatAsDifferentiable]`, so its derivatives are zero.
bool is_treated_as_differentiable(const Function& function);
/// It says either, or has a rule.
bool is_marked_differentiable(Checker& c, Function& function);

/// The rule for an instance, if it has one. It has the parameter types of the derivative.
std::optional<Callee> find_rule(Checker& c, const Callee& primal, RuleKind kind);
bool has_any_rule(Checker& c, const Callee& callee);

/// Checks the rule attributes on a function of the user's.
void check_rule_attributes(Checker& c, Function& function);
/// Checks a call of `fwd_diff(f)` or `bwd_diff(f)`.
void check_derivative_use(Checker& c, const Callee& callee, Location location);

}  // namespace ombre::check
