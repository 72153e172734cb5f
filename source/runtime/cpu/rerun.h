// What it takes to try a kernel's build with plain products first, and to run the guarded one only after a NaN.
// See targets/cpu/defer_guards.h.
#pragma once

#include <span>
#include <vector>

#include "runtime/program.h"
#include "targets/cpu/kernel.h"

namespace ombre::runtime {

/// Whether there is a NaN among the floats, or else the doubles, in these bytes.
bool holds_nan(const void* numbers, uint64_t bytes, bool are_floats);

/// Keeps what a run may change of its own inputs, so that another can start from the same ones.
class Rollback {
 public:
  /// Notes memory to keep. It is not looked at yet.
  void add(const Argument& memory) { parts_.push_back({static_cast<char*>(memory.data), memory.bytes, {}}); }
  /// Adds each argument that the kernel writes, and that it also reads, by that name or another.
  void add_overwritten_inputs(const cpu::Kernel& kernel, std::span<const Argument> arguments);
  uint64_t bytes() const;

  void save();
  void restore() const;

 private:
  struct Part {
    char* data;
    uint64_t bytes;
    /// Empty for zeros, which is how most gradients start.
    std::vector<char> contents;
  };

  std::vector<Part> parts_;
};

}  // namespace ombre::runtime
