// "Did you mean", for a name that is not declared.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Adds "did you mean" to `error`, if one name in scope, or one member of `type`, is close to `name`.
void suggest_name(Checker& c, Diagnostic& error, std::string_view name);
void suggest_member(Diagnostic& error, const Type* type, std::string_view name);

}  // namespace ombre::check
