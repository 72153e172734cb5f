// `strong_mul` and `strong_div` in ops that every target has.
#pragma once

#include "ir/builder.h"

namespace ombre {

inline bool is_strong(ir::Op op) { return op == ir::Op::StrongMul || op == ir::Op::StrongDiv; }

enum class ZeroTest : uint8_t {
  Exact,
  /// By size, which takes in numbers that a device may flush. Mesa holds that an exponential or a reciprocal is never
  /// zero, and so drops a test for equality just where it is needed.
  Tiny,
};

/// The value of a strong op, from comparisons and a selection. A third operand is added to the product inside the
/// selection, where the two can still be fused.
///
///   strong_mul a, b       =>    a == 0 || b == 0 ? 0 : a * b
///   strong_mul a, b, c    =>    a == 0 || b == 0 ? c : a * b + c
///   strong_div a, b       =>    a == 0 || abs(b) == infinity ? 0 : a / b
ir::Value* guard_zeros(ir::Builder& builder, ir::Op op, const ir::Values& operands, ZeroTest test);

}  // namespace ombre
