#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

namespace ombre::runtime {

/// What an index outside a buffer or an array does, or a check that fails. Neither ever touches other memory.
enum class Bounds : uint8_t {
  Error,  ///< The run throws an `IndexError` or a `RunError`, which names the source line.
  Zero,   ///< A read gives zero and a write is dropped.
};

/// The host's memory for one global, in C layout.
struct Argument {
  void* data = nullptr;
  size_t bytes = 0;
};

/// A run failed for a reason outside the program's text: a missing compiler or driver, or too little memory.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class IndexError : public RunError {
 public:
  using RunError::RunError;
};

/// An entry point that is ready to run on some device. Several threads may run it at once.
class Program {
 public:
  virtual ~Program() = default;

  /// `arguments` has one entry for each global that `is_supplied_by_host`, in the module's order. One that the program
  /// writes overlaps no other. A mapped kernel ignores `groups`.
  virtual void run(std::span<const Argument> arguments, std::array<uint32_t, 3> groups) = 0;
};

}  // namespace ombre::runtime
