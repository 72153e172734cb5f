#include "cli/files.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "cli/command_line.h"

namespace ombre::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot(const char* verb, const std::string& path, int error) {
  throw UsageError(fmt::format("cannot {} '{}': {}", verb, path, std::strerror(error)));
}

void write_to(const fs::path& place, const OutputFile& file) {
  std::ofstream stream(place, std::ios::binary);
  stream << file.contents;
  stream.close();
  if (!stream) cannot("write", file.path, errno);
}

}  // namespace

std::string read_file(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) cannot("read", path, EISDIR);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) cannot("read", path, errno);
  return {std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>()};
}

void write_files(const std::vector<OutputFile>& files) {
  struct Draft {
    fs::path draft;
    fs::path destination;
  };
  std::vector<Draft> drafts;
  std::error_code error;
  auto remove_drafts = llvm::make_scope_exit([&] {
    for (const Draft& draft : drafts) fs::remove(draft.draft, error);
  });

  for (const OutputFile& file : files) {
    if (fs::exists(file.path, error) && !fs::is_regular_file(file.path, error)) {
      write_to(file.path, file);  // a pipe or a device must not be replaced
      continue;
    }
    fs::path destination = fs::weakly_canonical(file.path, error);
    if (error) cannot("write", file.path, error.value());
    drafts.push_back({destination.parent_path() / fmt::format(".ombrec-{}-{}", getpid(), drafts.size()), destination});
    write_to(drafts.back().draft, file);
  }
  for (const Draft& draft : drafts) {
    fs::rename(draft.draft, draft.destination, error);
    if (error) cannot("write", draft.destination.string(), error.value());
  }
}

}  // namespace ombre::cli
