#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ombre::runtime {

/// Empty if it cannot be read.
std::string read_file(const std::filesystem::path& path);
/// Likewise for a file descriptor, which is negative if it could not be opened.
std::string read_and_close(int file);

/// Writes a file that only the user can read, under a name that nothing else has. Leaves nothing behind if it fails.
std::optional<std::filesystem::path> write_new_file(const std::filesystem::path& directory, std::string_view bytes);

}  // namespace ombre::runtime
