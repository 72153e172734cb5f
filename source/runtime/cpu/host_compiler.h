#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ombre::runtime {

/// The float32 lanes in the widest vector of this processor.
uint32_t host_vector_width();

/// How to turn a kernel's source into a shared library for this processor.
struct CompileCommand {
  /// Finds the compiler: `OMBRE_CXX`, or clang++, g++ or c++ on the path. Throws a `RunError` if there is none.
  static CompileCommand for_host();

  /// Has the compiler leave instructions in the order of the source. g++ does so unasked.
  void keep_instruction_order();

  /// Text that changes with the compiler, its flags and the processor.
  std::string identity() const;

  std::filesystem::path compiler;
  std::vector<std::string> flags;
};

/// One run of the host's compiler, which starts at once and goes on while the caller does something else.
class Compilation {
 public:
  Compilation(const CompileCommand& command, const std::string& source);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  /// Stops the compiler if it still runs.
  ~Compilation();

  /// False in a process that was forked from the one that started it.
  bool is_ours() const;
  /// Waits, and returns the shared library's bytes.
  std::string finish();

 private:
  bool wait();

  std::filesystem::path compiler_;
  std::filesystem::path directory_;
  pid_t owner_;
  pid_t child_ = 0;
};

/// The places for short-lived files, best first.
std::vector<std::filesystem::path> scratch_directories();

}  // namespace ombre::runtime
