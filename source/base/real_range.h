#pragma once

#include <cmath>

#include "base/half.h"
#include "base/scalar_kind.h"

namespace ombre {

/// Whether rounding `value` to a real type makes it neither zero nor infinite, unless it was so before.
inline bool is_in_range(double value, ScalarKind real) {
  const double rounded = real == ScalarKind::F16   ? half_to_double(double_to_half(value))
                         : real == ScalarKind::F32 ? static_cast<float>(value)
                                                   : value;
  return std::isinf(rounded) == std::isinf(value) && (rounded == 0) == (value == 0);
}

}  // namespace ombre
