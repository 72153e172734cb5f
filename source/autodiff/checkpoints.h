#pragma once

#include "ir/builder.h"

namespace ombre::autodiff {

/// Gives a loop's state at each trip, last trip first, in fixed memory, by Griewank's binomial schedule: a stack holds
/// the state at a few trips, and the others are replayed from the nearest. With `s` slots and no trip replayed more
/// than `t` times, it reverses (s + t)! / (s! t!) trips. A loop of no more than `s` trips just runs once more.
class Checkpoints {
 public:
  /// Runs one trip: gives the state at `index + 1` from the state at `index`.
  using Step = llvm::function_ref<ir::Values(ir::Builder& builder, ir::Value* index, const ir::Values& state)>;

  Checkpoints(ir::Module& module, uint32_t slots);

  /// The values that make up a stack with only the loop's initial state on it. The reversed loop carries them.
  ir::Values initial_stack(ir::Builder& builder, const ir::Values& state) const;

  /// Gives the state at `trip`, and updates `stack`. Trips must be asked for in falling order, with none left out.
  ir::Values restore(ir::Builder& builder, ir::Value* trip, ir::Values& stack, Step step) const;

 private:
  ir::Value* plan_next(ir::Builder& builder, ir::Value* from, ir::Value* to, ir::Value* top) const;

  uint32_t slots_;
  ir::Function& planner_;
};

}  // namespace ombre::autodiff
