#pragma once

#include "ir/builder.h"

namespace ombre::ir {

/// `type`, with a float for each half. A sum of halves stalls at 2,048 terms, and a cotangent's size has nothing to do
/// with that of its primal, so reverse mode never works in halves.
const Type* cotangent_type(Types& types, const Type* type);

/// Converts each scalar of a scalar, a vector or an array. `to` has the shape of `value`.
Value* convert_elements(Builder& builder, Value* value, const Type* to);

}  // namespace ombre::ir
