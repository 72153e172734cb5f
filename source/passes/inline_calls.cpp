#include "passes/inline_calls.h"

#include <unordered_set>

#include "analysis/call_graph.h"
#include "analysis/cost.h"
#include "ir/clone.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

constexpr uint64_t max_forced_size = 10000;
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

bool is_worth_inlining(Function& function, size_t call_count, InlineLimits limits) {
  uint64_t size = code_size(function.body());
  if (function.inlining == Inlining::Always) return size <= max_forced_size;
  if (size <= (passes_arrays(function) ? limits.array_size : limits.small_size)) return true;
  // The hint is about calls, so autodiff has to see them.
  if (function.checkpoint_hint != CheckpointHint::None && awaits_autodiff(function.module())) return false;
  return size * call_count <= limits.growth;
}

/// Unlike copying, this keeps a long chain of single calls cheap.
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
  Inliner(Module& module, InlineLimits limits) : graph_(module), limits_(limits) {}

  bool run(Module& module, llvm::function_ref<bool(Function&)> finish) {
    bool changed = false;
    for (Function* function : graph_.callees_first()) {
      std::vector<Instruction*> calls = graph_.calls_to(*function);
      bool may_inline = !calls.empty() && !function->rules.any() && function->inlining != Inlining::Never &&
                        nesting_of(function->body()) <= max_inlined_nesting;
      if (may_inline && calls.size() == 1 && is_movable(*function)) {
        move_into_caller(*function, *calls.front());
        gone_.insert(function);
        continue;
      }
      changed |= finish(*function);
      if (!may_inline || !is_worth_inlining(*function, calls.size(), limits_)) continue;
      for (Instruction* call : calls) inline_call(*call);
      changed = true;
      if (!graph_.is_pinned(*function)) gone_.insert(function);
    }
    module.remove_functions_if(
        [&](Function& function) { return gone_.contains(&function) || !graph_.is_reachable(function); });
    return changed || !gone_.empty();
  }

 private:
  bool is_movable(Function& function) const {
    if (graph_.is_pinned(function)) return false;
    if (function.inlining == Inlining::Always) return true;
    bool has_hint = function.checkpoint_hint != CheckpointHint::None && awaits_autodiff(function.module());
    return limits_.inlines_single_calls && !has_hint;
  }

  CallGraph graph_;
  InlineLimits limits_;
  std::unordered_set<const Function*> gone_;
};

}  // namespace

bool inline_calls(Module& module, InlineLimits limits, llvm::function_ref<bool(Function&)> finish) {
  return Inliner(module, limits).run(module, finish);
}

bool inline_calls(Module& module) {
  return inline_calls(module, {}, [](Function&) { return false; });
}

}  // namespace ombre
