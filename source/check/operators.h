// Built-in and overloaded operators, `?:` and assignment.
#pragma once

#include "check/names.h"

namespace ombre::check {

Expr* check_unary(Checker& c, const syntax::UnaryExpr& source);
/// `first` is the chain's first operand, already resolved.
Expr* check_chain(Checker& c, const syntax::BinaryChain& source, const Meaning& first);
Expr* check_conditional(Checker& c, const syntax::ConditionalExpr& source);
Expr* check_assignment(Checker& c, const syntax::AssignExpr& source);

Expr* assign(Checker& c, Expr* place, Expr* value, Location location);

}  // namespace ombre::check
