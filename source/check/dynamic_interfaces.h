// From language version 2026 on, `dyn interface` promises that its values need nothing but a tag and plain data.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Checks a `dyn` interface, or a type that conforms to one.
void check_dynamic_interface_rules(Checker& c, TypeDecl& decl);

}  // namespace ombre::check
