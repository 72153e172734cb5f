#include "passes/sink_into_arms.h"

#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// The arm that holds `user`, of a branch that stands directly in `home`; null if there is none.
Region* arm_around(const Instruction& user, const Region& home) {
  Region* region = user.parent();
  if (region == &home) return nullptr;
  while (region->outer() != &home) region = region->outer();
  return region->parent()->is(Op::Loop) ? nullptr : region;
}

Region* only_arm_using(const Instruction& instruction) {
  Region* only = nullptr;
  for (const Value* result : instruction.results()) {
    for (const Use* use : result->uses()) {
      Region* arm = arm_around(*use->user(), *instruction.parent());
      if (!arm || (only && arm != only)) return nullptr;
      only = arm;
    }
  }
  return only;
}

/// An array that is read later than before may have been updated by then, and would need a copy.
bool takes_array(const Instruction& instruction) {
  return llvm::any_of(instruction.operands(), [](const Value* operand) { return operand->type()->is_array_or_tape(); });
}

/// `later` is what the rest of its region does.
bool can_sink(const Instruction& instruction, const EffectSummary& own, const EffectSummary& later) {
  if (instruction.has(Structured | Allocates) || takes_array(instruction)) return false;
  return !own.has_effects() && !own.has_user_rule && !own.is_convergent && !later.clobbers(own);
}

bool sink(Region& region, Effects& effects) {
  bool changed = false;
  bool is_before_branch = false;
  EffectSummary later;
  std::vector<Instruction*> instructions = region.instructions();
  for (Instruction* instruction : llvm::reverse(instructions)) {
    EffectSummary own = effects.of(*instruction);
    Region* arm = is_before_branch ? only_arm_using(*instruction) : nullptr;
    if (arm && can_sink(*instruction, own, later)) {
      instruction->move_before(arm->front());
      changed = true;
    }
    is_before_branch |= instruction->has(Structured) && !instruction->is(Op::Loop);
    later.include(own);
  }
  for (const Instruction& instruction : region) {
    for (Region* inner : instruction.regions()) changed |= sink(*inner, effects);
  }
  return changed;
}

}  // namespace

bool sink_into_arms(Function& function, Effects& effects) { return sink(function.body(), effects); }

bool sink_into_arms(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return sink_into_arms(function, effects); });
}

}  // namespace ombre
