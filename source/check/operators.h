// Built-in and overloaded operators, `?:` and assignment.
#pragma once

#include "check/checker.h"

namespace ombre::check {

Expr* check_unary(Checker& c, const syntax::UnaryExpr& source);
/// `first` is the chain's first operand, already checked.
Expr* check_chain(Checker& c, const syntax::BinaryChain& source, Expr* first);
Expr* check_conditional(Checker& c, const syntax::ConditionalExpr& source);
Expr* check_assignment(Checker& c, const syntax::AssignExpr& source);

Expr* assign(Checker& c, Expr* place, Expr* value, Location location);

}  // namespace ombre::check
