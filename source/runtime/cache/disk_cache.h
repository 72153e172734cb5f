#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ombre::runtime {

/// `OMBRE_CACHE_DIR`, or a folder in the user's cache folder. Empty if the user has none. It may not exist yet.
std::filesystem::path cache_directory();

/// The bytes that were stored under `key`, which is everything that they depend on, however long.
///
/// An entry holds its whole key and a checksum, so one that is damaged or collides is a miss. So is one that another
/// user could have written, since it is code.
std::optional<std::string> read_cache(std::string_view key);

/// Readers see the whole entry or none of it. Stores nothing if the folder cannot be written.
/// Afterwards, evicts the entries that were used least recently until the rest fit in `OMBRE_CACHE_MIB`.
void write_cache(std::string_view key, std::string_view bytes);

}  // namespace ombre::runtime
