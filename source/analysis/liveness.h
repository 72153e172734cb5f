#pragma once

#include <vector>

#include "base/pointer_map.h"
#include "ir/module.h"

namespace ombre {

/// A point in a function, counted in the order of its text.
using Position = uint32_t;

/// From `begin` up to, but not including, `end`.
struct Interval {
  Position begin = 0;
  Position end = 0;
};

/// Numbers the instructions of a function, and tells where each value is still needed.
///
/// An instruction takes its operands at `enter` and gives its results at `exit`. The two differ only for calls, and for
/// instructions with regions, which lie between them.
class Liveness {
 public:
  explicit Liveness(ir::Function& function) { number(function.body()); }

  Position enter(const ir::Instruction& instruction) const { return instructions_.at(&instruction).begin; }
  Position exit(const ir::Instruction& instruction) const { return instructions_.at(&instruction).end; }
  /// Where an argument or a result comes to be.
  Position birth(const ir::Value* value) const;

  /// Covers the birth of `value` and every way from there to a use, which ends at `end_of(use)`. An arm that does not
  /// need it is a gap. The intervals come in no order, and may overlap.
  std::vector<Interval> live_range(const ir::Value* value, llvm::function_ref<Position(const ir::Use&)> end_of) const;

  /// Records that `moved`, which has no regions, is now just before `position`.
  void note_move(const ir::Instruction& moved, const ir::Instruction& position);

 private:
  void number(ir::Region& region);
  Position next_position();

  PointerMap<Interval> instructions_;
  PointerMap<Position> region_starts_;
  Position last_ = 0;
};

}  // namespace ombre
