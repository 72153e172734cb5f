#include "check/effects.h"

#include <algorithm>

namespace ombre::check {

bool may_have_effects(const Expr* expr) {
  if (expr->is(ExprKind::Call) || expr->is(ExprKind::Assign) || expr->is(ExprKind::Update)) return true;
  if (expr->is(ExprKind::Accessor) && expr->property->getter && !expr->property->getter->is_in_prelude()) return true;
  return std::any_of(expr->operands.begin(), expr->operands.end(), may_have_effects);
}

Expr* with_effects_of(Expr* source, Expr* constant) {
  if (may_have_effects(source)) constant->operands.push_back(source);
  return constant;
}

bool has_folded_effects(const Expr* expr) {
  if (expr->is(ExprKind::Integer)) return may_have_effects(expr);
  return std::any_of(expr->operands.begin(), expr->operands.end(), has_folded_effects);
}

}  // namespace ombre::check
