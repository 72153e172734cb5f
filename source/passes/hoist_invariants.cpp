#include "passes/hoist_invariants.h"

#include <unordered_set>

#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "passes/guard_loop.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// With more hoisted scalars than this to hold, they would be spilled, and reloading one costs as much as cheap work.
constexpr uint64_t max_held_scalars = 48;
constexpr double cheap_cost_per_scalar = 2;

/// The work, in additions on each trip, that pays for testing whether the loop runs at all.
constexpr double min_cost_for_guard = 6;

/// Chooses what to move out of one loop.
class InvariantSearch {
 public:
  InvariantSearch(Loop loop, Effects& effects) : loop_(loop), effects_(effects) {}

  /// In program order. If the loop `surely_runs`, so does all that stands directly in its body.
  std::vector<Instruction*> run(bool surely_runs) {
    find_invariants(loop_.body(), surely_runs);
    bool is_crowded = held_scalars() > max_held_scalars;
    std::unordered_set<const Instruction*> chosen;
    for (Instruction* instruction : llvm::reverse(invariants_)) {
      if (!chosen.contains(instruction) && !is_worth_hoisting(*instruction, is_crowded)) continue;
      chosen.insert(instruction);
      for (const Value* operand : instruction->operands()) chosen.insert(operand->definition());
    }
    std::erase_if(invariants_, [&](const Instruction* instruction) { return !chosen.contains(instruction); });
    return invariants_;
  }

 private:
  /// Inner loops have given up all that they can already.
  void find_invariants(Region& region, bool surely_runs) {
    for (Instruction& instruction : region) {
      if (instruction.has(Structured)) {
        if (instruction.is(Op::Loop)) continue;
        for (Region* arm : instruction.regions()) find_invariants(*arm, false);
      } else if (has_invariant_operands(instruction) && can_move(instruction, surely_runs)) {
        invariants_.push_back(&instruction);
        is_invariant_.insert(&instruction);
      }
    }
  }

  bool has_invariant_operands(const Instruction& instruction) const {
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      const Value* operand = instruction.operand(index);
      if (!is_outside(operand, loop_.body()) && !is_invariant_.contains(operand->definition())) return false;
    }
    return true;
  }

  bool can_move(const Instruction& instruction, bool surely_runs) {
    if (instruction.has(Terminator | Allocates) || instruction.results().empty()) return false;
    if (!surely_runs && (is_held_by_autodiff(instruction) || !effects_.is_speculatable(instruction))) return false;
    if (gives_array(instruction) && !is_only_looked_up(instruction)) return false;
    if (is_pure(instruction)) return true;
    EffectSummary summary = effects_.of(instruction);
    if (summary.has_effects() || summary.has_user_rule || summary.is_convergent) return false;
    if (!loop_effects_) loop_effects_ = effects_.of(loop_.instruction());
    return !loop_effects_->clobbers(summary);
  }

  static bool is_only_looked_up(const Instruction& instruction) {
    return instruction.results().size() == 1 && is_only_extracted_from(instruction.result());
  }

  uint64_t held_scalars() const {
    uint64_t count = 0;
    auto stays_inside = [&](const Use* use) { return !is_invariant_.contains(use->user()); };
    for (const Instruction* instruction : invariants_) {
      for (const Value* result : instruction->results()) {
        if (llvm::any_of(result->uses(), stays_inside)) count += result->type()->width();
      }
    }
    return count;
  }

  /// The bound and the step of a loop with no count must leave it, so that it can get one.
  bool is_worth_hoisting(const Instruction& instruction, bool is_crowded) {
    bool is_float = may_have_derivative(instruction.type());
    if (!is_crowded || gives_array(instruction) || (!loop_.is_counted() && !is_float)) return true;
    // Each float that a differentiated loop takes from outside also becomes a sum that its reverse carries.
    if (is_float && awaits_autodiff(instruction.module())) return false;
    return costs_.of(instruction) > cheap_cost_per_scalar * instruction.type()->width();
  }

  Loop loop_;
  Effects& effects_;
  Costs costs_;
  std::optional<EffectSummary> loop_effects_;
  std::vector<Instruction*> invariants_;
  std::unordered_set<const Instruction*> is_invariant_;
};

double cost_of(ArrayRef<Instruction*> instructions) {
  Costs costs;
  double cost = 0;
  for (const Instruction* instruction : instructions) cost += costs.of(*instruction);
  return cost;
}

bool hoist_from(Loop loop, Effects& effects) {
  std::vector<Instruction*> chosen = InvariantSearch(loop, effects).run(true);
  if (!chosen.empty() && range_of(loop.count()).least <= 0) {
    std::vector<Instruction*> always_safe = InvariantSearch(loop, effects).run(false);
    if (cost_of(chosen) - cost_of(always_safe) >= min_cost_for_guard) {
      Builder before = Builder::before(loop.instruction());
      guard_loop(loop, before.apply(Op::Gt, {loop.count(), before.module().i32(0)}));
    } else {
      chosen = always_safe;
    }
  }
  for (Instruction* instruction : chosen) instruction->move_before(loop.instruction());
  return !chosen.empty();
}

}  // namespace

bool hoist_invariants(Function& function, Effects& effects) {
  bool changed = false;
  for (Loop loop : loops_inside_out(function)) changed |= hoist_from(loop, effects);
  return changed;
}

bool hoist_invariants(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return hoist_invariants(function, effects); });
}

}  // namespace ombre
