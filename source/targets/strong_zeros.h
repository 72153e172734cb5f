// `strong_mul` and `strong_div` in ops that every target has.
#pragma once

#include "ir/builder.h"

namespace ombre {

inline bool is_strong(ir::Op op) { return op == ir::Op::StrongMul || op == ir::Op::StrongDiv; }

/// The value of a strong op, from comparisons and selections.
///
///   strong_mul a, b    =>    (b == 0 ? 0 : a) * (a == 0 ? 0 : b)
///   strong_div a, b    =>    a == 0 || abs(b) == infinity ? 0 : a / b
///
/// The product comes last, so that it can still be fused with an addition.
ir::Value* guard_zeros(ir::Builder& builder, ir::Op op, const ir::Values& operands);

/// Replaces the instruction with that.
void guard_zeros(ir::Instruction& strong);

}  // namespace ombre
