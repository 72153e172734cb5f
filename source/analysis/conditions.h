#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/instruction.h"

namespace ombre {

/// A scalar bool, and what it is known to be.
struct Fact {
  ir::Value* condition;
  bool truth;
};

/// What follows from supposing that some conditions hold, such as those of the arms around a place.
class Facts {
 public:
  /// Also learns what that implies: both sides of a true `and`, or the arm that an `if` took to yield this.
  void assume(ir::Value* condition, bool truth);
  /// In the order in which they were learnt.
  const std::vector<Fact>& all() const { return facts_; }
  void keep_first(size_t count);

  std::optional<bool> truth_of(const ir::Value* condition) const;
  /// If `value` comes from an `if` or a `select` whose condition is known, what that chose, and otherwise null.
  /// It may be defined inside the arm.
  ir::Value* choice_behind(const ir::Value* value) const;
  /// Follows `choice_behind` to its end.
  ir::Value* resolve(ir::Value* value) const;
  /// The last value on that way that code in `place` may use, or else `value`.
  ir::Value* resolve_in(const ir::Region& place, ir::Value* value) const;

 private:
  void add_consequences(Fact fact, std::vector<Fact>& pending) const;

  std::vector<Fact> facts_;
  std::unordered_map<const ir::Value*, bool> truths_;
};

/// The comparison that gives the same with its operands exchanged.
ir::Op mirrored(ir::Op comparison);
/// The comparison that gives the opposite, where no operand is a NaN.
ir::Op negated(ir::Op comparison);

}  // namespace ombre
