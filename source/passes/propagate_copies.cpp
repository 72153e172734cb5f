#include "passes/propagate_copies.h"

#include <map>

#include "analysis/ranges.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// For an `if` that yields constant bools.
Value* as_condition(Instruction& branch, const Values& yielded) {
  if (!branch.is(Op::If) || yielded[0]->type() != branch.operand(0)->type()) return nullptr;
  if (!isa<Constant>(yielded[0]) || !isa<Constant>(yielded[1])) return nullptr;
  return is_zero(yielded[1]) ? branch.operand(0) : Builder::before(branch).apply(Op::Not, {branch.operand(0)});
}

bool propagate_through_branch(Instruction& branch) {
  bool changed = false;
  std::map<Values, Value*> result_of;
  for (Value* result : branch.results()) {
    if (!result->has_uses()) continue;
    Values yielded;
    for (Region* arm : branch.regions()) yielded.push_back(arm->terminator().operand(result->index()));
    Value* same = llvm::is_splat(yielded) ? yielded.front() : as_condition(branch, yielded);
    if (!same && !result->type()->is_array_or_tape()) same = result_of.emplace(yielded, result).first->second;
    changed |= same && redirect(result, same);
  }
  return changed;
}

bool propagate_through_loop(Loop loop) {
  bool changed = false;
  std::map<std::pair<Value*, Value*>, size_t> number_of;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    Value* initial = loop.initial(number);
    Value* next = loop.next(number);
    if (next == initial || next == loop.carried(number)) {
      changed |= redirect(loop.carried(number), initial);
      changed |= redirect(loop.result(number), initial);
    } else if (is_outside(next, loop.body()) && range_of(loop.count()).least > 0) {
      changed |= redirect(loop.result(number), next);
    } else if (!next->type()->is_array_or_tape()) {
      size_t twin = number_of.emplace(std::pair(initial, next), number).first->second;
      changed |= redirect(loop.carried(number), loop.carried(twin));
      changed |= redirect(loop.result(number), loop.result(twin));
    }
  }
  if (loop.trips()->has_uses() && !loop.may_exit_early()) {
    Builder builder = Builder::before(loop.instruction());
    changed |= redirect(loop.trips(), builder.apply(Op::Max, {loop.count(), builder.module().i32(0)}));
  }
  return changed;
}

}  // namespace

bool propagate_copies(Instruction& instruction) {
  if (!instruction.has(Structured)) return false;
  return instruction.is(Op::Loop) ? propagate_through_loop(Loop(instruction)) : propagate_through_branch(instruction);
}

bool propagate_copies(Module& module) { return rewrite(module, propagate_copies); }

}  // namespace ombre
