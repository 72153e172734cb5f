// Finds the places where differentiable code drops a derivative that the user did not ask it to drop.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// For a function of the user's whose body has just been checked; the checker is inside it.
void check_lost_derivatives(Checker& c, Function& function, Body& body);

/// A lambda is differentiable without saying so. If it loses a derivative that is no error: it is just not
/// differentiable.
bool is_lossy_lambda(Checker& c, const Function& function);

/// Warns of the losses that depend on the bodies of callees, which Slang accepts in silence; see check/hidden_paths.h.
/// Every body of the user's has been checked.
void check_hidden_paths(Checker& c);

/// An error, except in code for the older releases of Slang that allowed it.
Severity severity_of_lossy_assignment(Checker& c);

}  // namespace ombre::check
