#pragma once

#include "ir/builder.h"

namespace ombre::autodiff {

/// The tangent of the result of `primal`, an arithmetic or aggregate op, given the tangent of each of its operands.
/// A null tangent is a symbolic zero, and at least one is not null. The maths functions have their rules in the
/// prelude.
ir::Value* tangent_of(ir::Builder& builder, const ir::Instruction& primal, const ir::Values& tangents);

/// `tangent`, or a zero of `type` if it is null.
ir::Value* or_zero(ir::Builder& builder, ir::Value* tangent, const ir::Type* type);

}  // namespace ombre::autodiff
