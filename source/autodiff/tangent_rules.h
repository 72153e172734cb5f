#pragma once

#include "ir/builder.h"

namespace ombre::autodiff {

/// The tangent of the result of `primal`, an arithmetic or aggregate op, given the tangent of each of its operands.
/// A null tangent is a symbolic zero, and at least one is not null. The maths functions have their rules in the
/// prelude.
ir::Value* tangent_of(ir::Builder& builder, const ir::Instruction& primal, const ir::Values& tangents,
                      bool is_forward_mode);

/// `tangent`, or if that is null, the zero tangent of `primal`.
ir::Value* or_zero(ir::Builder& builder, ir::Value* tangent, ir::Value* primal);

}  // namespace ombre::autodiff
