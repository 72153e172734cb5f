// Finds the places where differentiable code drops a derivative that the user did not ask it to drop.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// For a function of the user's whose body has just been checked; the checker is inside it.
void check_lost_derivatives(Checker& c, Function& function, Body& body);

/// A lambda is differentiable without saying so. If it loses a derivative that is no error: it is just not
/// differentiable.
bool is_lossy_lambda(Checker& c, const Function& function);

/// Follows each `fwd_diff` and `bwd_diff` in the source through the functions that it differentiates, for the faults
/// that depend on the use: `bwd_diff` inside `bwd_diff`, and a derivative that is written to a buffer. Then warns of
/// the losses that depend on the bodies of callees; see check/hidden_paths.h.
void check_differentiated_calls(Checker& c);

}  // namespace ombre::check
