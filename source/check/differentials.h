// Which types have derivatives, what their `Differential` is, and the signatures of derivative functions.
#pragma once

#include "check/signatures.h"

namespace ombre::check {

/// Value, Pointer or Plain.
Tracking tracking_of(Checker& c, const Type* type);

/// For a parameter or result of `function` that is `declared` there and `actual` in an instance. The user's generics
/// decide by what is declared, as in Slang. The prelude's decide by the instance, so one `max` serves ints and floats.
Tracking tracking_in(Checker& c, Function& function, const Type* declared, const Type* actual, bool is_no_diff);

/// `type.Differential`.
const Type* differential_of(Checker& c, const Type* type);
/// The associated type `decl` of `type`, if that is a `Differential` that the language defines; else null.
const Type* builtin_differential(Checker& c, AssociatedType& decl, const Type* type);
/// For a struct or extension that declares `IDifferentiable` and no `Differential`, in its own generic terms.
const Type* synthesized_differential(Checker& c, TypeDecl& declarer);

/// For each field of a struct, the field of its `Differential` that holds the derivative. Reports fields that lack one.
std::vector<std::optional<uint32_t>> derivative_fields(Checker& c, const Type* structure);

/// `value` as a `pair`, which is its own type inside any number of `DifferentialPair`s.
Expr* with_zero_derivative(Checker& c, Expr* value, const Type* pair);

Signature derivative_signature(Checker& c, const Signature& primal, Derivative derivative);

}  // namespace ombre::check
