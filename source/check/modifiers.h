// Where each modifier may stand, and the rules of visibility.
#pragma once

#include "check/checker.h"

namespace ombre::check {

void check_modifiers(Checker& c, Decl& decl);

/// Reports a public declaration whose `type` mentions something that other modules cannot see.
void check_exposed_type(Checker& c, const Decl& decl, const Type* type);

}  // namespace ombre::check
