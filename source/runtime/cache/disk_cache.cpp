#include "runtime/cache/disk_cache.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "runtime/cache/files.h"

namespace ombre::runtime {

namespace fs = std::filesystem;

namespace {

constexpr size_t digest_length = 16;

/// FNV-1a, in hex.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string header_for(std::string_view key) { return fmt::format("ombre cache 1\n{}\n{}", key.size(), key); }

bool is_private_file(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_private_directories(const fs::path& directory) {
  fs::path partial;
  for (const fs::path& name : directory) mkdir((partial /= name).c_str(), S_IRWXU);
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
  fs::path path = directory / digest(key);
  if (directory.empty() || !is_private_file(path)) return std::nullopt;
  std::string entry = read_file(path);
  std::string header = header_for(key);
  if (!entry.starts_with(header) || entry.size() < header.size() + digest_length) return std::nullopt;
  std::string bytes = entry.substr(header.size() + digest_length);
  if (entry.compare(header.size(), digest_length, digest(bytes)) != 0) return std::nullopt;
  return bytes;
}

void write_cache(std::string_view key, std::string_view bytes) {
  fs::path directory = cache_directory();
  if (directory.empty()) return;
  make_private_directories(directory);
  std::optional<fs::path> draft = write_new_file(directory, header_for(key) + digest(bytes) + std::string(bytes));
  if (!draft) return;
  std::error_code error;
  fs::rename(*draft, directory / digest(key), error);
  if (error) fs::remove(*draft, error);
}

}  // namespace ombre::runtime
