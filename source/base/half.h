#pragma once

#include <cstdint>

namespace ombre {

/// The bits of the nearest IEEE half-precision number, ties to even.
uint16_t double_to_half(double value);
double half_to_double(uint16_t bits);

}  // namespace ombre
