#include "runtime/cache/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace ombre::runtime {

std::string read_file(const std::filesystem::path& path) {
  return read_and_close(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string read_and_close(int file) {
  std::string bytes;
  if (file < 0) return bytes;
  char block[1 << 14];
  for (ssize_t count = 0; (count = read(file, block, sizeof block)) != 0;) {
    if (count > 0) bytes.append(block, count);
    if (count < 0 && errno != EINTR) break;
  }
  close(file);
  return bytes;
}

std::optional<std::filesystem::path> write_new_file(const std::filesystem::path& directory, std::string_view bytes) {
  std::string path = directory / "ombre-XXXXXX";
  int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) return std::nullopt;
  while (!bytes.empty()) {
    ssize_t count = write(file, bytes.data(), bytes.size());
    if (count > 0) bytes.remove_prefix(count);
    if (count <= 0 && errno != EINTR) break;
  }
  if (close(file) == 0 && bytes.empty()) return path;
  unlink(path.c_str());
  return std::nullopt;
}

}  // namespace ombre::runtime
