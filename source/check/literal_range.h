#pragma once

#include "check/checker.h"

namespace ombre::check {

/// The `index` of an integer literal in base 2, 8 or 16.
constexpr uint32_t bit_pattern = 1;

/// If `converted` is a literal that a conversion would turn into another number, reports it. Returns `converted`.
///
/// Rounding is no fault, unless it gives zero or infinity. Nor is a pattern of bits, such as `0xffffffff` for an `int`
/// or `-1` for a `uint`.
Expr* require_literal_fits(Checker& c, Expr* converted);

}  // namespace ombre::check
