// Reads files, and follows `import` and `__include`.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Parses and declares the prelude, the primary file and all that it imports. Throws if one of them does not parse.
void load_modules(Checker& c, const std::string& path, std::optional<std::string> text);

}  // namespace ombre::check
