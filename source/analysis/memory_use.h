#pragma once

#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// What a function and its callees do to globals. Unlike `Effects`, it tells a sum from other reads and writes.
class MemoryUse {
 public:
  struct Write {
    /// Other than by adding to it.
    bool overwrites = false;
    /// What is stored or added is not always a constant.
    bool varies = false;
  };

  explicit MemoryUse(ir::Function& function);

  /// In order of first access.
  std::vector<std::pair<const ir::Global*, Write>> writes;
  /// Other than to add to the place that was read.
  std::unordered_set<const ir::Global*> reads;

 private:
  void note_access(const ir::Instruction& access, const ir::Global& memory);
};

}  // namespace ombre
