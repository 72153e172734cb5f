#include "passes/sink_into_arms.h"

#include "analysis/effects.h"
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

bool can_sink(const Instruction& instruction, Effects& effects) {
  return !instruction.has(Structured) && !takes_array(instruction) && effects.is_removable(instruction) &&
         effects.is_repeatable(instruction);
}

bool sink(Region& region, Effects& effects) {
  bool changed = false;
  bool is_before_branch = false;
  std::vector<Instruction*> instructions = region.instructions();
  for (Instruction* instruction : llvm::reverse(instructions)) {
    Region* arm = is_before_branch ? only_arm_using(*instruction) : nullptr;
    is_before_branch |= instruction->has(Structured) && !instruction->is(Op::Loop);
    if (!arm || !can_sink(*instruction, effects)) continue;
    instruction->move_before(arm->front());
    changed = true;
  }
  for (const Instruction& instruction : region) {
    for (Region* inner : instruction.regions()) changed |= sink(*inner, effects);
  }
  return changed;
}

}  // namespace

bool sink_into_arms(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return sink(function.body(), effects); });
}

}  // namespace ombre
