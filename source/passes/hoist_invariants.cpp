#include "passes/hoist_invariants.h"

#include <unordered_set>

#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// With more hoisted scalars than this to hold, they would be spilled, and reloading one costs as much as cheap work.
constexpr uint64_t max_held_scalars = 48;
constexpr double cheap_cost_per_scalar = 2;

class LoopHoister {
 public:
  LoopHoister(Loop loop, Effects& effects) : loop_(loop), effects_(effects) {}

  bool run() {
    find_invariants(loop_.body(), range_of(loop_.count()).least > 0);
    bool is_crowded = held_scalars() > max_held_scalars;
    std::unordered_set<const Instruction*> chosen;
    for (Instruction* instruction : llvm::reverse(invariants_)) {
      if (!chosen.contains(instruction) && !is_worth_hoisting(*instruction, is_crowded)) continue;
      chosen.insert(instruction);
      for (const Value* operand : instruction->operands()) chosen.insert(operand->definition());
    }
    for (Instruction* instruction : invariants_) {
      if (chosen.contains(instruction)) instruction->move_before(loop_.instruction());
    }
    return !chosen.empty();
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
      if (is_held_by_autodiff(*instruction)) continue;
      for (const Value* result : instruction->results()) {
        if (llvm::any_of(result->uses(), stays_inside)) count += result->type()->width();
      }
    }
    return count;
  }

  /// Before autodiff a float only moves for the sake of an integer, such as the loop's bound, that is computed from it.
  bool is_worth_hoisting(const Instruction& instruction, bool is_crowded) {
    if (is_held_by_autodiff(instruction)) return false;
    if (!is_crowded || gives_array(instruction) || (!loop_.is_counted() && !instruction.type()->is_float()))
      return true;
    return costs_.of(instruction) > cheap_cost_per_scalar * instruction.type()->width();
  }

  Loop loop_;
  Effects& effects_;
  Costs costs_;
  std::optional<EffectSummary> loop_effects_;
  std::vector<Instruction*> invariants_;
  std::unordered_set<const Instruction*> is_invariant_;
};

}  // namespace

bool hoist_invariants(Function& function, Effects& effects) {
  bool changed = false;
  for (Loop loop : loops_inside_out(function)) changed |= LoopHoister(loop, effects).run();
  return changed;
}

bool hoist_invariants(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return hoist_invariants(function, effects); });
}

}  // namespace ombre
