#pragma once

#include <unordered_set>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// What holds for every function of a module, when invocations run in step on SIMD lanes.
struct LaneModel {
  LaneModel(ir::Module& module, bool lanes_share_a_group);

  bool lanes_share_a_group;
  /// Those with a result that varies even if no argument does.
  std::unordered_set<const ir::Function*> varying_functions;
};

/// Finds the values of a function that are the same in all the lanes that compute them, and so need no vector.
///
/// A loop's index is always uniform, as lanes go through a loop together and drop out of it one by one. A local array
/// is uniform if one copy of it can serve every lane. The results of a call vary together.
///
/// Requires: Form::InPlace.
class Uniformity {
 public:
  /// The arrays that a function is given vary, whatever `varying_parameters` says.
  Uniformity(ir::Function& function, const std::vector<bool>& varying_parameters, const LaneModel& model);
  /// For any call of the function: every parameter varies.
  Uniformity(ir::Function& function, const LaneModel& model)
      : Uniformity(function, std::vector<bool>(function.parameters().size(), true), model) {}

  /// Of a handle: whether each lane has its own contents.
  bool is_varying(const ir::Value* value) const;
  /// Whether lanes may take different arms of an `if` or a `switch`, or different numbers of trips through a loop.
  bool is_divergent(const ir::Instruction& control) const { return divergent_.contains(&control); }
  /// Whether a write to a lane's own memory must leave alone what the lanes that are off have there.
  bool must_spare_other_lanes(const ir::Instruction& write) const;

 private:
  void seed(ir::Instruction& instruction);
  void mark(ir::Value* value);
  void mark_results(ir::Instruction& instruction);
  void mark_divergent(ir::Instruction& control);
  void propagate(ir::Instruction& user, size_t position);
  void propagate_to_loop(ir::Instruction& loop, size_t position, bool is_yield);

  const LaneModel& model_;
  std::unordered_set<const ir::Value*> varying_;
  std::unordered_set<const ir::Instruction*> divergent_;
  /// The allocations whose elements are each written at most once. A lane that misses the write has nothing to lose.
  std::unordered_set<const ir::Instruction*> written_once_;
  std::vector<ir::Value*> pending_;
};

/// Whether `index` probably grows by one from each lane to the next. Only a hint, to be checked at run time.
bool is_likely_consecutive(const ir::Value* index);

}  // namespace ombre
