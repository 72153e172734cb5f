// Checks each declaration of the user's, whether or not anything uses it.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Checks every module but the prelude. Fills in `Function::redeclarations` before it checks any body.
void validate_modules(Checker& c);

/// Resolves `decl` and its members, bodies too, and applies the rules about modifiers, visibility and the like.
void validate_decl(Checker& c, Decl& decl);

}  // namespace ombre::check
