#pragma once

#include <cstdint>
#include <unordered_map>

#include "ir/module.h"

namespace ombre {

/// The number of scalars in a value of `type`. A tape or a handle counts as one.
uint64_t scalar_count(const ir::Type* type);

/// Roughly how many scalar instructions the code becomes. A call counts for its operands, and not for its callee.
uint64_t code_size(const ir::Instruction& instruction);
uint64_t code_size(ir::Region& region);

/// Estimates the time that code takes to run, in scalar additions. It caches what it learns of callees.
class Costs {
 public:
  /// What a loop with no constant count is taken to run for.
  static constexpr double assumed_trips = 32;

  /// With its regions and its callee. A branch costs as much as its dearest arm.
  double of(const ir::Instruction& instruction);
  double of(ir::Region& region);
  double of(ir::Function& function);

 private:
  std::unordered_map<const ir::Function*, double> functions_;
};

}  // namespace ombre
