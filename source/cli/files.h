#pragma once

#include <string>
#include <vector>

namespace ombre::cli {

/// Throws a `UsageError` if it cannot.
std::string read_file(const std::string& path);

struct OutputFile {
  std::string path;
  std::string contents;
};

/// Replaces the files only once all the new contents are on disk, so that a failure leaves them as they were.
void write_files(const std::vector<OutputFile>& files);

}  // namespace ombre::cli
