#include "passes/count_loops.h"

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "analysis/induction.h"
#include "ir/clone.h"
#include "passes/rewrite.h"
#include "passes/simplify.h"
#include "passes/trip_count.h"

namespace ombre {

using namespace ir;

namespace {

/// The most code, besides two instructions for each carried value, that is copied for the trip on which the test fails.
constexpr uint64_t max_last_trip_size = 48;

/// A comparison of an induction variable with an invariant, which must come out as `fact` says for the loop to go on.
struct ExitTest {
  Fact fact;
  InductionVariable variable;
  /// Whether it looks at the variable after its step, as in a `do` loop.
  bool is_after_step;
  /// With the variable first, and true to go on.
  Op comparison;
  Value* bound;
};

std::optional<ExitTest> as_exit_test(Loop loop, Fact fact, InductionVariable variable) {
  const Instruction* compare = fact.condition->definition();
  if (!compare || info(compare->op()).rule != TypeRule::Compare) return std::nullopt;
  Op comparison = fact.truth ? compare->op() : negated(compare->op());
  for (size_t side : {0, 1}) {
    Value* tested = compare->operand(side);
    Value* bound = compare->operand(1 - side);
    if (tested != loop.carried(variable.number) && tested != variable.advanced) continue;
    if (!is_outside(bound, loop.body())) continue;
    return ExitTest{fact, variable, tested == variable.advanced, side == 0 ? comparison : mirrored(comparison), bound};
  }
  return std::nullopt;
}

/// Whether `flag` is sure to be `truth` when the test passes.
bool follows_from(const Facts& passed, Value* flag, bool truth) {
  flag = passed.resolve(flag);
  const Instruction* negation = defined_by(flag, Op::Not);
  return passed.truth_of(flag) == truth || (negation && follows_from(passed, negation->operand(0), !truth));
}

bool is_only_exit(Loop loop, Fact test) {
  Facts passed;
  passed.assume(test.condition, test.truth);
  return follows_from(passed, loop.again(), true);
}

Value* signed_step(Builder& builder, const InductionVariable& variable) {
  if (!variable.is_subtracted) return variable.step;
  std::optional<int64_t> step = constant_integer(variable.step);
  return step ? builder.module().integer(variable.step->type(), -static_cast<uint64_t>(*step))
              : builder.neg(variable.step);
}

Value* emit_passing_trips(Loop loop, const ExitTest& test) {
  const Instruction* last_old = loop.instruction().previous();
  Builder builder = Builder::before(loop.instruction());
  Value* step = signed_step(builder, test.variable);
  Value* start = loop.initial(test.variable.number);
  if (test.is_after_step) start = builder.add(start, step);
  Value* trips = emit_trip_count(builder, {start, test.comparison, test.bound, step}, is_only_exit(loop, test.fact));
  while (!trips && loop.instruction().previous() != last_old) loop.instruction().previous()->erase();
  return trips;
}

/// Like `Cloner::clone_body`, but takes `test` to fail, and leaves out the arms that this rules out.
Values clone_failing(Cloner& cloner, Builder& builder, Region& region, Fact test) {
  for (const Instruction& instruction : region) {
    if (instruction.has(Terminator)) break;
    std::optional<int64_t> taken =
        instruction.is(Op::If) ? constant_integer(cloner[instruction.operand(0)]) : std::nullopt;
    if (&instruction == test.condition->definition()) {
      cloner.map(test.condition, builder.module().boolean(!test.truth));
    } else if (taken) {
      cloner.map(instruction.results(), clone_failing(cloner, builder, instruction.region(*taken ? 0 : 1), test));
    } else {
      cloner.clone(builder, instruction);
    }
  }
  return cloner[region.terminator().operands()];
}

/// Takes the trip on which the test fails out of the loop, if there is little to it. That trip then runs after the
/// loop, unless the loop has left by another exit.
bool split_off_last_trip(Loop loop, Fact test, Value* passing_trips) {
  if (test.condition->region() != &loop.body()) return false;
  Instruction& instruction = loop.instruction();
  Module& module = instruction.module();
  Values results = instruction.results();
  std::vector<std::vector<Use*>> later_uses;
  for (const Value* result : results) later_uses.push_back(result->uses());

  Builder after = Builder::before(*instruction.next());
  after.location = instruction.location;
  Instruction& last_trip = after.branch(module.boolean(true), types_of(results));
  Builder inside(last_trip.region(0), instruction.location);
  Cloner cloner;
  cloner.map(loop.body().arguments(), results);
  Values finals = clone_failing(cloner, inside, loop.body(), test);
  finals.front() = inside.add(loop.trips(), module.i32(1));
  inside.yield(finals);
  Builder(last_trip.region(1), instruction.location).yield(results);
  simplify_locally(last_trip.region(0));
  // Invocations that leave on different trips would meet in it, which would change what a wave op sees.
  if (code_size(last_trip) > max_last_trip_size + 2 * results.size() || Effects().of(last_trip).is_convergent) {
    last_trip.erase();
    return false;
  }

  for (size_t index = 0; index < results.size(); ++index) {
    for (Use* use : later_uses[index]) use->set(last_trip.result(index));
  }
  size_t is_unfinished = loop.add_carried(module.boolean(true));
  loop.set_next(is_unfinished, loop.again());
  last_trip.set_operand(0, loop.result(is_unfinished));
  instruction.set_operand(0, passing_trips);
  redirect(test.condition, module.boolean(test.truth));
  return true;
}

/// For a loop whose last trip does real work. The body keeps the test if it has any other use for it.
void count_with_last_trip(Loop loop, Fact test, Value* passing_trips) {
  Builder builder = Builder::before(loop.instruction());
  Module& module = builder.module();
  Value* below_limit = builder.apply(Op::Min, {passing_trips, module.i32(Loop::no_count - 1)});
  if (is_only_exit(loop, test)) loop.body().terminator().set_operand(0, module.boolean(true));
  loop.instruction().set_operand(0, builder.add(below_limit, module.i32(1)));
}

/// A loop that does nothing but test gains nothing from a count: it is how trips are counted step by step.
bool only_tests(Loop loop, Fact test) {
  return loop.carried_count() == 1 && loop.again() == test.condition && loop.trips()->has_uses();
}

bool set_count(Loop loop, const Induction& induction, ArrayRef<InductionVariable> variables) {
  for (Fact fact : induction.facts().all()) {
    for (const InductionVariable& variable : variables) {
      std::optional<ExitTest> test = as_exit_test(loop, fact, variable);
      Value* passing_trips = test && !only_tests(loop, fact) ? emit_passing_trips(loop, *test) : nullptr;
      if (!passing_trips) continue;
      if (test->is_after_step || !split_off_last_trip(loop, fact, passing_trips)) {
        count_with_last_trip(loop, fact, passing_trips);
      }
      return true;
    }
  }
  return false;
}

bool compute_from_index(Loop loop, const InductionVariable& variable) {
  Builder builder = Builder::before(loop.body().front());
  builder.location = loop.instruction().location;
  Value* trip = loop.index();
  if (loop.instruction().attributes.is_reversed) {
    trip = builder.sub(builder.sub(loop.count(), builder.module().i32(1)), trip);
  }
  Value* offset = builder.mul(builder.convert(trip, variable.step->type()->scalar), variable.step);
  Value* value = builder.apply(variable.is_subtracted ? Op::Sub : Op::Add, {loop.initial(variable.number), offset});
  if (loop.index()->name.empty() && is_zero(loop.initial(variable.number))) {
    loop.index()->name = loop.carried(variable.number)->name;
  }
  return redirect(loop.carried(variable.number), value);
}

/// A value that only the last trip changes, such as the flag of a `return`, is its initial one on every trip.
bool settle_unchanged(Loop loop, const Induction& induction, size_t number) {
  Value* initial = loop.initial(number);
  Value* next = induction.next(number);
  std::optional<bool> truth = next->type()->is_bool() ? induction.facts().truth_of(next) : std::nullopt;
  if (truth) next = loop.instruction().module().boolean(*truth);
  if (next->type()->is_array_or_tape() || (next != initial && next != loop.carried(number))) return false;
  return redirect(loop.carried(number), initial);
}

bool count_loop(Loop loop) {
  Induction induction(loop);
  bool changed = false;
  std::vector<InductionVariable> variables;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    if (std::optional<InductionVariable> variable = induction.variable(number)) variables.push_back(*variable);
  }
  size_t carried_count = loop.carried_count();
  if (!loop.is_counted()) changed |= set_count(loop, induction, variables);
  for (size_t number = 0; number < carried_count; ++number) changed |= settle_unchanged(loop, induction, number);
  // A loop with no count keeps its variables, since a bound that becomes known later may give it one.
  if (!loop.is_counted()) return changed;
  for (const InductionVariable& variable : variables) changed |= compute_from_index(loop, variable);
  return changed;
}

}  // namespace

bool count_loops(Function& function) {
  bool changed = false;
  for (Loop loop : loops_inside_out(function)) changed |= count_loop(loop);
  return changed;
}

bool count_loops(Module& module) {
  return run_on_functions(module, [](Function& function) { return count_loops(function); });
}

}  // namespace ombre
