// By hand, because `_Float16` is missing from some of the compilers that build ombre.
#include "base/half.h"

#include <algorithm>
#include <cmath>

namespace ombre {

uint16_t double_to_half(double value) {
  uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  double magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 65520) return sign | 0x7C00;
  int exponent = std::max(std::ilogb(magnitude), -14);
  // A significand that rounds up to the next power of two carries into the exponent.
  int significand = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | (((exponent + 14) << 10) + significand);
}

double half_to_double(uint16_t bits) {
  int exponent = (bits >> 10) & 0x1F;
  int fraction = bits & 0x3FF;
  double magnitude = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                     : exponent == 0  ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 0x400, exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

}  // namespace ombre
