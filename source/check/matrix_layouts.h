// `row_major`, `column_major` and `#pragma pack_matrix`.
//
// A layout says how memory holds a matrix, so it is no part of the type of a value. A matrix type carries one, as its
// `value`, only in an alias or a generic argument: `StructuredBuffer<column_major float2x2>` is a type of its own, but
// its elements are plain `float2x2`. A variable keeps its layout beside its type.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// That of a matrix, or of the matrices in an array.
MatrixOrder matrix_order_of(const Type* type);
/// Any type but a matrix or an array of them is returned as it is.
const Type* with_matrix_order(Checker& c, const Type* type, MatrixOrder order);
inline const Type* without_matrix_order(Checker& c, const Type* type) {
  return with_matrix_order(c, type, MatrixOrder::Unspecified);
}

/// `order`, or Unspecified if it is what the compiler's options give anyway.
MatrixOrder unless_default(Checker& c, MatrixOrder order);

/// Applies `row_major` or `column_major`, if `modifiers` has one. Reports a type that it cannot apply to.
const Type* apply_layout_modifier(Checker& c, const Type* type, const syntax::Modifiers& modifiers, Location location);

/// The type that `source` declares `variable` to have. It sets the variable's layout.
const Type* resolve_variable_type(Checker& c, Variable& variable, const syntax::Expr& source);

/// The layout of the variable, field or buffer element that `value` comes from, or of the type that a call gives.
MatrixOrder matrix_order_of(Checker& c, const Expr& value);

/// `Store(address, m)` and `reinterpret<To>(m)` see the bytes of `m`. So in a call of either, this gives the inferred
/// generic argument the layout of the matrix.
void pass_on_matrix_layout(Checker& c, Expr& call);

}  // namespace ombre::check
