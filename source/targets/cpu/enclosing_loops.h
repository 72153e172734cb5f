#pragma once

#include <algorithm>

#include "analysis/ranges.h"

namespace ombre::cpu {

/// The loop whose index `value` is, or null.
inline const ir::Instruction* loop_with_index(const ir::Value* value) {
  return value->is_argument() && value->index() == 0 ? value->region()->parent() : nullptr;
}

/// How often the loops of its function may run `instruction`, up to `INT32_MAX`.
inline uint64_t most_runs(const ir::Instruction& instruction) {
  uint64_t runs = 1;
  for (const ir::Instruction* outer = instruction.parent()->parent(); outer; outer = outer->parent()->parent()) {
    if (!outer->is(ir::Op::Loop)) continue;
    runs = std::min<uint64_t>(runs * std::max<int64_t>(range_of(outer->operand(0)).greatest, 0), INT32_MAX);
  }
  return runs;
}

}  // namespace ombre::cpu
