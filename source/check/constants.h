// Compile-time integers: array lengths, generic arguments, enum cases, attribute arguments.
//
// A value that depends on a generic parameter stays symbolic until it is substituted. Other constants, such as floats
// and tables, are left to the IR's own folding.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// The value of an expression of bool, integer or enum type; null if it is not known at compile time.
const Type* fold(Checker& c, const Expr* expr);
/// Likewise, but reports an error and gives the error type.
const Type* require_constant(Checker& c, const Expr* expr);
/// Folds the initializer of an immutable variable, so that each use need not.
void remember_constant(Checker& c, Variable& variable);

const Type* make_operation(Checker& c, Operator op, Arguments operands);
/// The part of `make_type` for values.
const Type* simplify_value(Checker& c, Type value);

/// `value` converted to a bool or integer type.
int64_t wrap(int64_t value, ScalarKind kind);

/// The first part of `expr` whose value is known only at run time; null if there is none.
const Expr* find_runtime_part(Checker& c, const Expr* expr);

}  // namespace ombre::check
