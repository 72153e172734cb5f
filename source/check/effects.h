// Keeps the side effects of an expression whose value is known at compile time.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Whether evaluating it may do more than give a value. Any call may.
bool may_have_effects(const Expr* expr);

/// The Integer `constant`, which stands for `source`, made to evaluate that first if it may have effects.
Expr* with_effects_of(Expr* source, Expr* constant);
/// Whether some part of `expr` is such a constant.
bool has_folded_effects(const Expr* expr);

}  // namespace ombre::check
