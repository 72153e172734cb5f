#pragma once

#include "targets/gpu/formula.h"

namespace ombre::gpu {

/// `angle = rest + right_angles * pi / 2`, up to whole turns, with `rest` between about -pi / 4 and pi / 4.
struct ReducedAngle {
  Formula rest;
  Formula right_angles;  ///< A u32, of which only the two lowest bits count.
};

/// Keeps all the digits of `rest`, for a float or a double of any size.
ReducedAngle reduce_angle(ir::Builder& builder, ir::Value* angle);

/// `x - count * step`, where `step` is the sum of `parts`. All but the last have so few bits that the products are
/// exact.
Formula take_multiple(Formula x, const Formula& count, ArrayRef<double> parts);

/// C's `fmod`, which is exact, of floats or doubles. A driver computes `x - y * trunc(x / y)`, which is not.
Formula exact_remainder(ir::Builder& builder, ir::Value* x, ir::Value* y);

}  // namespace ombre::gpu
