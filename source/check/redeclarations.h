// Declarations that share a name: overloads, a function's prototype and its definition, or a mistake.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Compares `decl` with the earlier declarations of its name, and its members likewise. Fills in
/// `Function::redeclarations`, and reports conflicts. Does nothing the second time.
void link_redeclarations(Checker& c, Decl& decl);

}  // namespace ombre::check
