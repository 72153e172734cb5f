#pragma once

#include <optional>
#include <vector>

#include "analysis/conditions.h"
#include "ir/loop.h"
#include "ir/module.h"

namespace ombre {

/// A carried integer that changes by the same amount on every trip that is followed by another.
struct InductionVariable {
  size_t number;
  /// Defined outside the loop.
  ir::Value* step;
  bool is_subtracted;
  /// The result of adding or subtracting the step.
  ir::Value* advanced;
};

/// How the carried values of a loop get from one trip to the next. What the last trip yields does not matter for that,
/// so this supposes that the body says `again`, and sees through the branches that early exits leave behind.
class Induction {
 public:
  explicit Induction(ir::Loop loop);

  /// What must hold for the loop to go on.
  const Facts& facts() const { return facts_; }
  /// The value that the next trip gets. It may be defined inside an arm.
  ir::Value* next(size_t number) const { return facts_.resolve(loop_.next(number)); }
  std::optional<InductionVariable> variable(size_t number) const;

  /// The constants that the carried values are on one trip; null for those that are not known.
  using Trip = std::vector<ir::Constant*>;
  struct Run {
    std::vector<Trip> trips;
    /// Whether no trip follows the last of `trips`. The loop may still end sooner.
    bool has_ended = false;
  };
  /// Runs the loop as far as constants allow: until its end, `max_trips`, or a trip that tests no constant.
  Run simulate(size_t max_trips) const;

 private:
  ir::Loop loop_;
  Facts facts_;
};

}  // namespace ombre
