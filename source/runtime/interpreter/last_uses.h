#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/module.h"

namespace ombre::runtime::interpreter {

/// Where the aggregates of a function are needed for the last time. The interpreter lets go of them there, so that an
/// `insert` usually holds the only reference to its array and can update it in place.
class LastUses {
 public:
  explicit LastUses(ir::Function& function);

  /// The values from before `instruction` that it or its regions use, and that nothing uses after it.
  ir::ArrayRef<ir::Value*> ending_at(const ir::Instruction& instruction) const;
  /// Whether the instruction may take this operand away from its slot.
  bool is_last(const ir::Instruction& instruction, size_t operand) const {
    return movable_.contains(&instruction) && movable_.at(&instruction)[operand];
  }

 private:
  /// Walks backwards. Returns the values from outside `region` that it is the last to use.
  ir::Values visit(ir::Region& region, uint32_t loop_depth);
  ir::Values visit(ir::Instruction& instruction, uint32_t loop_depth);
  bool ends_here(const ir::Value* value, uint32_t loop_depth) const;

  std::unordered_set<const ir::Value*> live_;
  std::unordered_map<const ir::Region*, uint32_t> loop_depths_;
  std::unordered_map<const ir::Instruction*, ir::Values> ending_;
  std::unordered_map<const ir::Instruction*, std::vector<bool>> movable_;
};

}  // namespace ombre::runtime::interpreter
