// A lambda is a struct of what it captures, with an `operator()`. So is a function that is used as a value.
#pragma once

#include "check/overloads.h"

namespace ombre::check {

Expr* check_lambda(Checker& c, const syntax::LambdaExpr& source);
Expr* function_as_value(Checker& c, const Overloads& overloads, Location location);

/// A use of a local variable or a parameter, which a lambda captures if it belongs to the code around it.
Expr* use_local(Checker& c, Variable& variable, Location location);

}  // namespace ombre::check
