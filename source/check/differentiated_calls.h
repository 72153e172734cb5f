// The faults that depend on how a function is differentiated, and not on its body alone.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Follows each `fwd_diff` and `bwd_diff` in the source through the functions that it differentiates. Reports
/// `bwd_diff` inside `bwd_diff`, a derivative that is written to a buffer, and a forward rule that is missing.
void check_differentiated_calls(Checker& c);

}  // namespace ombre::check
