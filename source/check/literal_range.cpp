#include "check/literal_range.h"

#include <cmath>

#include "base/real_range.h"

namespace ombre::check {
namespace {

double value_of_literal(const Expr& literal) {
  if (literal.is(ExprKind::Real)) return literal.real;
  const int64_t bits = literal.term->value;
  return literal.type->is_scalar(ScalarKind::U64) ? static_cast<double>(static_cast<uint64_t>(bits))
                                                  : static_cast<double>(bits);
}

bool fits_integer_type(const Expr& literal, ScalarKind kind) {
  if (literal.is(ExprKind::Integer) && byte_size(literal.type->scalar) <= byte_size(kind)) return true;
  const double value = std::trunc(value_of_literal(literal));
  const double half_range = std::ldexp(1.0, 8 * static_cast<int>(byte_size(kind)) - 1);
  const bool may_be_negative = is_signed(kind) || literal.is(ExprKind::Integer);
  const bool may_use_sign_bit = !is_signed(kind) || literal.index == bit_pattern;
  return value >= (may_be_negative ? -half_range : 0) && value < (may_use_sign_bit ? 2 : 1) * half_range;
}

}  // namespace

Expr* require_literal_fits(Checker& c, Expr* converted) {
  if (!converted->is(ExprKind::Convert)) return converted;
  const Expr& literal = *converted->operands[0];
  const Type* element = converted->type->is_vector_or_matrix() ? converted->type->element() : converted->type;
  if (!literal.is_literal || !literal.location.is_in_user_code() || !element->is(TypeKind::Scalar)) return converted;
  const ScalarKind kind = element->scalar;
  const double value = value_of_literal(literal);
  if (is_float(kind) ? !is_in_range(value, kind) : is_integer(kind) && !fits_integer_type(literal, kind)) {
    c.error(literal.location, "literal-range", "{} does not fit in '{}'", value, to_string(element))
        .help(fmt::format("use a wider type, or write '({})' in front to convert it anyway", to_string(element)));
  }
  return converted;
}

}  // namespace ombre::check
