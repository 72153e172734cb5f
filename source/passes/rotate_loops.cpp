#include "passes/rotate_loops.h"

#include "analysis/conditions.h"
#include "ir/clone.h"
#include "passes/guard_loop.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// The test is written twice, and runs once more than it did.
constexpr size_t longest_rotated_test = 8;

bool is_plain_arithmetic(const Instruction& instruction) {
  return instruction.has(Pure) && !instruction.has(Derivative | Transcendental | Checks) &&
         (!instruction.has(Indexes) ||
          (instruction.operand(0)->type()->is_vector() && isa<Constant>(instruction.path().back())));
}

/// The one `if` of a body that holds nothing else but arithmetic, with little of that before the `if`.
Instruction* find_guard(Loop loop) {
  Instruction* guard = nullptr;
  size_t test_length = 0;
  for (Instruction& instruction : loop.body()) {
    if (!guard && instruction.is(Op::If)) {
      guard = &instruction;
    } else if (!instruction.has(Terminator) && !is_plain_arithmetic(instruction)) {
      return nullptr;
    } else if (!guard && ++test_length > longest_rotated_test) {
      return nullptr;
    }
  }
  return guard;
}

/// Whether a trip on which `guard` finds `truth` is the last, and changes nothing that is read afterwards.
bool is_idle_exit(Loop loop, const Instruction& guard, bool truth) {
  if (!guard.region(truth ? 0 : 1).front().has(Terminator)) return false;
  Facts facts;
  facts.assume(guard.operand(0), truth);
  Value* again = facts.resolve(loop.again());
  const Instruction* negation = defined_by(again, Op::Not);
  if (facts.truth_of(again) != false && !(negation && facts.truth_of(negation->operand(0)) == true)) return false;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    Value* next = facts.resolve(loop.next(number));
    if (!loop.result(number)->has_uses() || next == loop.carried(number)) continue;
    std::optional<bool> flag = next->type()->is_bool() ? facts.truth_of(loop.carried(number)) : std::nullopt;
    if (!flag || facts.truth_of(next) != flag) return false;
  }
  return true;
}

/// Whether a trip that started with `arguments` would pass the guard.
Value* clone_test(Builder& builder, Loop loop, const Instruction& guard, bool passing, const Values& arguments) {
  Cloner cloner;
  cloner.map(loop.body().arguments(), arguments);
  for (const Instruction* step = &loop.body().front(); step != &guard; step = step->next())
    cloner.clone(builder, *step);
  Value* condition = cloner[guard.operand(0)];
  return passing ? condition : builder.apply(Op::Not, {condition});
}

bool rotate(Loop loop) {
  if (!loop.is_counted() || !loop.may_exit_early() || loop.trips()->has_uses()) return false;
  Instruction* guard = find_guard(loop);
  if (!guard) return false;
  bool passing = is_idle_exit(loop, *guard, false);
  if (!passing && !is_idle_exit(loop, *guard, true)) return false;

  Module& module = loop.body().module();
  Instruction& yield = loop.body().terminator();
  Builder before = Builder::before(loop.instruction());
  Value* enters = clone_test(before, loop, *guard, passing, concat({module.i32(0)}, loop.instruction().operands(1)));
  Builder at_end = Builder::before(yield);
  Values next = concat({at_end.add(loop.index(), module.i32(1))}, yield.operands(1));
  Value* goes_on = clone_test(at_end, loop, *guard, passing, next);
  yield.set_operand(0, at_end.apply(Op::And, {loop.again(), goes_on}));
  Value* condition = guard->operand(0);
  guard->set_operand(0, module.boolean(passing));
  if (!is_outside(condition, loop.body())) redirect(condition, module.boolean(passing));
  guard_loop(loop, enters);
  return true;
}

}  // namespace

bool rotate_loops(Function& function) {
  bool changed = false;
  for (Loop loop : loops_inside_out(function)) changed |= rotate(loop);
  return changed;
}

bool rotate_loops(Module& module) {
  return run_on_functions(module, [](Function& function) { return rotate_loops(function); });
}

}  // namespace ombre
