#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ombre::runtime {

/// An empty one counts as not set.
std::optional<std::string> environment_variable(const char* name);
/// Throws a `RunError` if it is set to anything but a whole number from 1 to `greatest`.
std::optional<uint64_t> environment_number(const char* name, uint64_t greatest);

/// Empty if it cannot be read.
std::string read_file(const std::filesystem::path& path);
/// Likewise for a file descriptor, which is negative if it could not be opened.
std::string read_and_close(int file);

/// Writes a file that only the user can read, under a name that nothing else has. Leaves nothing behind if it fails.
std::optional<std::filesystem::path> write_new_file(const std::filesystem::path& directory, std::string_view bytes);

}  // namespace ombre::runtime
