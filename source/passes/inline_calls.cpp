#include "passes/inline_calls.h"

#include <unordered_set>

#include "analysis/call_graph.h"
#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "ir/clone.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

constexpr uint64_t max_forced_size = 10000;
/// Of all copies of a function that is not small, even one that is forced or that passes arrays.
constexpr uint64_t max_copied_size = 200000;
/// Host compilers limit the nesting of blocks, and passes recurse on it.
constexpr size_t max_inlined_nesting = 64;

bool passes_arrays(const Function& function) {
  auto is_array = [](const Type* type) { return type->is_array_or_tape(); };
  return llvm::any_of(function.result_types, is_array) || llvm::any_of(types_of(function.parameters()), is_array);
}

size_t nesting_of(Region& region) {
  size_t deepest = 0;
  for (const Instruction& instruction : region) {
    for (Region* inner : instruction.regions()) deepest = std::max(deepest, 1 + nesting_of(*inner));
  }
  return deepest;
}

/// Where a forced callee has yielded to a limit, forcing its callers would only pile up thousands of calls to it.
bool is_forced(Function& function) {
  if (function.inlining != Inlining::Always) return false;
  bool has_forced_call = false;
  function.body().walk([&](Instruction& call) {
    const Function* callee = call.is(Op::Call) ? call.attributes.callee : nullptr;
    has_forced_call |= callee && callee->inlining == Inlining::Always && !callee->rules.any();
  });
  return !has_forced_call;
}

/// A checkpoint hint is about calls, so autodiff has to see them.
bool has_pending_hint(const Function& function) {
  return function.checkpoint_hint != CheckpointHint::None && awaits_autodiff(function.module());
}

/// A fault in a library function is reported at the user's line, which its instructions get by being inlined.
bool needs_line_of_call(Function& function) {
  if (!function.module().has_checks || !function.location || function.location.is_in_user_code()) return false;
  bool may_fail = false;
  function.body().walk([&](Instruction& instruction) {
    bool is_on_tape = instruction.has(Indexes) && instruction.operand(0)->type()->is_unsized();
    may_fail |= instruction.has(Checks) || (instruction.has(Indexes) && !is_on_tape && !is_in_bounds(instruction));
  });
  return may_fail;
}

bool is_worth_inlining(Function& function, size_t call_count, InlineLimits limits) {
  if (function.rules.any() || function.inlining == Inlining::Never) return false;
  if (nesting_of(function.body()) > max_inlined_nesting) return false;
  uint64_t size = code_size(function.body());
  if (size > limits.small_size && size * call_count > max_copied_size) return false;
  if (is_forced(function) || needs_line_of_call(function)) return size <= max_forced_size;
  if (size <= (passes_arrays(function) ? limits.array_size : limits.small_size)) return true;
  return !has_pending_hint(function) && size * call_count <= limits.growth;
}

void move_into_caller(Function& callee, Instruction& call) {
  for (Value* parameter : callee.parameters()) redirect(parameter, call.operand(parameter->index()));
  callee.body().walk([&](Instruction& instruction) {
    if (call.location && !instruction.location.is_in_user_code()) instruction.location = call.location;
    if (instruction.is(Op::Call)) instruction.attributes.is_passive |= call.attributes.is_passive;
  });
  replace_with_body(call, callee.body());
  callee.body().terminator().erase();
}

class Inliner {
 public:
  Inliner(Module& module, InlineLimits limits, llvm::function_ref<bool(Function&)> finish)
      : module_(module), graph_(module), limits_(limits), finish_(finish) {}

  bool run() {
    for (Function* function : graph_.callees_first()) {
      if (should_move(*function)) {
        waiting_to_move_.insert(function);
      } else {
        complete(*function);
      }
    }
    module_.remove_functions_if(
        [&](Function& function) { return gone_.contains(&function) || !graph_.is_reachable(function); });
    return changed_ || !gone_.empty();
  }

 private:
  bool should_move(Function& function) const {
    if (graph_.is_pinned(function) || graph_.calls_to(function).size() != 1) return false;
    if (function.inlining != Inlining::ByCost) return function.inlining == Inlining::Always;
    return limits_.inlines_single_calls && !has_pending_hint(function);
  }

  /// Going from the caller down moves each instruction once, however long a chain of single calls is.
  void absorb_callees(Region& region, size_t nesting) {
    for (Instruction* current = &region.front(); current;) {
      Function* callee = current->attributes.callee;
      bool is_waiting = callee && waiting_to_move_.erase(callee);
      if (is_waiting && nesting < max_inlined_nesting) {
        Instruction* previous = current->previous();
        move_into_caller(*callee, *current);
        gone_.insert(callee);
        current = previous ? previous->next() : &region.front();
        continue;
      }
      if (is_waiting) prepare(*callee);
      for (Region* inner : current->regions()) absorb_callees(*inner, nesting + 1);
      current = current->next();
    }
  }

  void prepare(Function& function) {
    absorb_callees(function.body(), 0);
    changed_ |= finish_(function);
  }

  void complete(Function& function) {
    prepare(function);
    std::vector<Instruction*> calls = graph_.calls_to(function);
    if (calls.empty() || !is_worth_inlining(function, calls.size(), limits_)) return;
    for (Instruction* call : calls) inline_call(*call);
    if (!graph_.is_pinned(function)) gone_.insert(&function);
    changed_ = true;
  }

  Module& module_;
  CallGraph graph_;
  InlineLimits limits_;
  llvm::function_ref<bool(Function&)> finish_;
  /// Functions with one call, whose bodies will be moved there.
  std::unordered_set<const Function*> waiting_to_move_;
  std::unordered_set<const Function*> gone_;
  bool changed_ = false;
};

}  // namespace

bool inline_calls(Module& module, InlineLimits limits, llvm::function_ref<bool(Function&)> finish) {
  return Inliner(module, limits, finish).run();
}

bool inline_calls(Module& module) {
  return inline_calls(module, {}, [](Function&) { return false; });
}

}  // namespace ombre
