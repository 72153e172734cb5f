#include "passes/simplify_control_flow.h"

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "analysis/ranges.h"
#include "ir/evaluate.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// The most work, in additions, that is done in vain so as to be rid of a branch.
constexpr double max_speculated_cost = 8;
/// Joining branches nests them, so a long run of early exits keeps its flags from this depth on.
constexpr int max_joined_depth = 12;

bool is_bare(Region& region) { return region.front().has(Terminator); }

Region& chosen_arm(const Instruction& branch, int64_t selector) {
  if (branch.is(Op::If)) return branch.region(selector ? 0 : 1);
  ScalarKind kind = branch.operand(0)->type()->scalar;
  const std::vector<int64_t>& cases = branch.attributes.literals;
  for (size_t index = 0; index < cases.size(); index += 2) {
    if (make_integer(kind, cases[index]).integer == selector) return branch.region(cases[index + 1]);
  }
  return *branch.regions().back();
}

bool fold_branch(Instruction& branch) {
  std::optional<int64_t> selector = branch.regions().size() == 1 ? 0 : constant_integer(branch.operand(0));
  if (selector) replace_with_body(branch, chosen_arm(branch, *selector));
  return selector.has_value();
}

bool fold_loop(Loop loop) {
  Instruction& instruction = loop.instruction();
  Module& module = instruction.module();
  Range count = range_of(loop.count());
  if (count.greatest <= 0) {
    instruction.replace_with(concat({module.i32(0)}, instruction.operands(1)));
    return true;
  }
  if (count.least < 1 || (count.greatest > 1 && !is_zero(loop.again()))) return false;
  redirect(loop.index(), module.i32(0));
  for (size_t number = 0; number < loop.carried_count(); ++number) redirect(loop.carried(number), loop.initial(number));
  loop.body().terminator().set_operand(0, module.i32(1));
  replace_with_body(instruction, loop.body());
  return true;
}

bool drop_negation(Instruction& branch) {
  const Instruction* negation = defined_by(branch.operand(0), Op::Not);
  if (!negation) return false;
  branch.set_operand(0, negation->operand(0));
  std::vector<Instruction*> first_arm = branch.region(0).instructions();
  for (Instruction* instruction : branch.region(1).instructions()) instruction->move_to_end(branch.region(0));
  for (Instruction* instruction : first_arm) instruction->move_to_end(branch.region(1));
  return true;
}

bool is_cheap_to_speculate(const Instruction& branch) {
  double cost = 0;
  for (Region* arm : branch.regions()) {
    for (const Instruction& instruction : *arm) {
      if (instruction.has(Terminator)) break;
      if (instruction.has(Calls | Structured) || is_held_by_autodiff(instruction) || gives_array(instruction))
        return false;
      cost += Costs().of(instruction);
      if (cost > max_speculated_cost || !Effects().is_speculatable(instruction)) return false;
    }
  }
  return true;
}

bool turn_into_selects(Instruction& branch) {
  auto is_selectable = [](const Value* result) { return result->type()->is_primitive(); };
  if (!llvm::all_of(branch.results(), is_selectable) || !is_cheap_to_speculate(branch)) return false;
  for (Region* arm : branch.regions()) move_body_before(*arm, branch);
  Builder builder = Builder::before(branch);
  for (Value* result : branch.results()) {
    auto yielded = [&](size_t arm) { return branch.region(arm).terminator().operand(result->index()); };
    if (result->has_uses()) redirect(result, builder.select(branch.operand(0), yielded(0), yielded(1)));
  }
  branch.erase();
  return true;
}

/// What `value` is at the end of `arm`: if it is a result of the arm's `if`, what the arm yields for it.
Value* seen_from(Region& arm, Value* value) {
  return value->definition() == arm.parent() ? arm.terminator().operand(value->index()) : value;
}

void rebase_operands(Region& arm, Instruction& instruction) {
  for (size_t index = 0; index < instruction.operand_count(); ++index) {
    instruction.set_operand(index, seen_from(arm, instruction.operand(index)));
  }
}

/// Moves the body of `later` to the end of `arm`, which then also yields what `later` did.
void append_arm(Region& arm, Region& later) {
  later.walk([&](Instruction& instruction) { rebase_operands(arm, instruction); });
  move_body_before(later, arm.terminator());
  for (Value* value : later.terminator().operands()) arm.terminator().add_operand(value);
}

void take_over_results(Instruction& first, const Instruction& second) {
  for (Value* result : second.results()) redirect(result, first.add_result(result->type()));
}

void merge_branches(Instruction& first, Instruction& second) {
  for (size_t arm : {0, 1}) append_arm(first.region(arm), second.region(arm));
  take_over_results(first, second);
  second.erase();
}

int depth_of(const Instruction& instruction) {
  int depth = 0;
  for (Region* region = instruction.parent(); region->outer(); region = region->outer()) ++depth;
  return depth;
}

/// Where one arm of `first` yields a constant flag on which `second` does nothing, `second` moves into the other arm.
bool thread_flag(Instruction& first, Instruction& second) {
  for (size_t arm : {0, 1}) {
    Region& settled = first.region(arm);
    Region& open = first.region(1 - arm);
    std::optional<int64_t> flag = constant_integer(seen_from(settled, second.operand(0)));
    if (!flag || !is_bare(chosen_arm(second, *flag)) || depth_of(first) >= max_joined_depth) continue;
    for (Value* value : chosen_arm(second, *flag).terminator().operands()) {
      settled.terminator().add_operand(seen_from(settled, value));
    }
    rebase_operands(open, second);
    for (Region* inner : second.regions()) inner->walk([&](Instruction& user) { rebase_operands(open, user); });
    take_over_results(first, second);
    second.move_before(open.terminator());
    for (Value* result : second.results()) open.terminator().add_operand(result);
    return true;
  }
  return false;
}

bool join_previous(Instruction& branch) {
  Instruction* previous = branch.previous();
  if (!previous || !previous->is(Op::If)) return false;
  if (branch.operand(0)->definition() == previous) return thread_flag(*previous, branch);
  if (branch.operand(0) != previous->operand(0)) return false;
  merge_branches(*previous, branch);
  return true;
}

}  // namespace

bool simplify_control_flow(Instruction& instruction) {
  switch (instruction.op()) {
    case Op::If:
      return fold_branch(instruction) || drop_negation(instruction) || join_previous(instruction) ||
             turn_into_selects(instruction);
    case Op::Switch: return fold_branch(instruction);
    case Op::Loop: return fold_loop(Loop(instruction));
    default: return false;
  }
}

bool simplify_control_flow(Module& module) { return rewrite(module, simplify_control_flow); }

}  // namespace ombre
