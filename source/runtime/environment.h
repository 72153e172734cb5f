#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ombre::runtime {

/// An empty one counts as not set.
std::optional<std::string> environment_variable(const char* name);
/// Throws a `RunError` if it is set to anything but a whole number from 1 to `greatest`.
std::optional<uint64_t> environment_number(const char* name, uint64_t greatest);

}  // namespace ombre::runtime
