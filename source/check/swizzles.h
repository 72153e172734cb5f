// `v.zyx`, `m._m00_m11`, `m._12` and `t._1_0`.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Null if `name` is not a swizzle of that value.
Expr* try_swizzle(Checker& c, Expr* base, std::string_view name, Location location);

}  // namespace ombre::check
