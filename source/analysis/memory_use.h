#pragma once

#include <unordered_map>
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
    /// The function's parameters, and the globals, from which what is stored or added may come.
    std::vector<const ir::Value*> sources;
  };

  explicit MemoryUse(ir::Function& function);

  /// In order of first access.
  std::vector<std::pair<const ir::Global*, Write>> writes;

 private:
  void note_access(const ir::Instruction& access, const ir::Global& memory);
  Write& write_to(const ir::Global& memory);
  /// Notes `source` for each write that a value in `pending` reaches.
  void spread(const ir::Value* source, std::vector<const ir::Value*> pending);

  /// What is read from each global, other than to add to the place that was read.
  std::unordered_map<const ir::Global*, std::vector<const ir::Value*>> reads_;
};

}  // namespace ombre
