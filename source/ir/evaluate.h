#pragma once

#include "ir/module.h"

namespace ombre::ir {

/// One number, as constant folding and the interpreter hold it.
struct Scalar {
  ScalarKind kind = ScalarKind::Bool;
  union {
    /// Of a bool or an integer: extended by its sign if its kind has one.
    int64_t integer = 0;
    /// Of a float of any width.
    double real;
  };
};

/// Whether floats are rounded to their own type, or all kept in float64 to check gradients.
enum class Precision : uint8_t { Declared, Float64 };

/// Wrapped to the kind's range.
Scalar make_integer(ScalarKind kind, int64_t value);
Scalar make_real(ScalarKind kind, double value, Precision precision = Precision::Declared);
/// `constant` is a scalar.
Scalar to_scalar(const Constant& constant);
Constant* to_constant(Module& module, Scalar scalar);

/// What an elementwise op gives for one component: the definition of these ops, which every target follows.
/// A float converts to an integer by saturating, and a NaN to zero.
Scalar evaluate(Op op, ScalarKind result, ArrayRef<Scalar> operands, Precision precision = Precision::Declared);

}  // namespace ombre::ir
