#pragma once

#include <string>

namespace ombre {

/// Each fuzzer defines it. It may throw a `CompileError`; anything else that goes wrong is a finding.
void read_fuzzed_text(const std::string& text);

}  // namespace ombre
