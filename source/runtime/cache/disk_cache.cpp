#include "runtime/cache/disk_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <tuple>
#include <vector>

#include "runtime/cache/files.h"
#include "runtime/environment.h"

namespace ombre::runtime {

namespace fs = std::filesystem;

namespace {

constexpr size_t digest_length = 16;
constexpr std::string_view entry_mark = "ombre cache ";
constexpr uint64_t default_cache_mib = 512;
/// No living writer takes this long.
constexpr time_t draft_seconds = 3600;

/// FNV-1a, in hex.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string header_for(std::string_view key) { return fmt::format("{}1\n{}\n{}", entry_mark, key.size(), key); }

bool is_private_file(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Empty for any other. It judges the file that it has opened, since whoever owns the folder can swap a name.
std::string read_private_file(const fs::path& path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  struct stat status {};
  if (file < 0 || (fstat(file, &status) == 0 && is_private_file(status))) return read_and_close(file);
  close(file);
  return {};
}

void make_private_directories(const fs::path& directory) {
  fs::path partial;
  for (const fs::path& name : directory) mkdir((partial /= name).c_str(), S_IRWXU);
}

/// The folder may hold the user's own files too, so a name is not proof enough.
bool remove_if_ours(const fs::path& path) {
  return read_private_file(path).starts_with(entry_mark) && unlink(path.c_str()) == 0;
}

/// Removes the drafts of writers that were killed, then the entries that have gone unused for longest.
void trim(const fs::path& directory, uint64_t limit) {
  std::vector<std::tuple<time_t, long, uint64_t, fs::path>> entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(directory, error), end; !error && each != end; each.increment(error)) {
    std::string name = each->path().filename();
    struct stat status {};
    if (lstat(each->path().c_str(), &status) != 0 || !is_private_file(status)) continue;
    if (name.starts_with("ombre-") && status.st_mtime + draft_seconds < std::time(nullptr)) remove_if_ours(*each);
    if (name.size() != digest_length || name.find_first_not_of("0123456789abcdef") != std::string::npos) continue;
    entries.emplace_back(status.st_mtime, status.st_mtim.tv_nsec, status.st_size, each->path());
    total += status.st_size;
  }
  std::sort(entries.begin(), entries.end());
  for (const auto& [seconds, nanoseconds, size, path] : entries) {
    if (total <= limit) break;
    // Another process may be trimming too.
    if (remove_if_ours(path) || !fs::exists(path, error)) total -= size;
  }
}

}  // namespace

fs::path cache_directory() {
  if (auto chosen = environment_variable("OMBRE_CACHE_DIR")) return *chosen;
  if (auto caches = environment_variable("XDG_CACHE_HOME")) return fs::path(*caches) / "ombre";
  if (auto home = environment_variable("HOME")) return fs::path(*home) / ".cache" / "ombre";
  return {};
}

std::optional<std::string> read_cache(std::string_view key) {
  fs::path directory = cache_directory();
  if (directory.empty()) return std::nullopt;
  fs::path path = directory / digest(key);
  std::string entry = read_private_file(path);
  std::string header = header_for(key);
  if (!entry.starts_with(header) || entry.size() < header.size() + digest_length) return std::nullopt;
  std::string bytes = entry.substr(header.size() + digest_length);
  if (entry.compare(header.size(), digest_length, digest(bytes)) != 0) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);  // so that it counts as recently used
  return bytes;
}

void write_cache(std::string_view key, std::string_view bytes) {
  fs::path directory = cache_directory();
  uint64_t limit = environment_number("OMBRE_CACHE_MIB", UINT32_MAX).value_or(default_cache_mib) << 20;
  if (directory.empty()) return;
  make_private_directories(directory);
  std::optional<fs::path> draft = write_new_file(directory, header_for(key) + digest(bytes) + std::string(bytes));
  std::error_code error;
  if (draft) fs::rename(*draft, directory / digest(key), error);
  if (error) fs::remove(*draft, error);
  trim(directory, limit);
}

}  // namespace ombre::runtime
