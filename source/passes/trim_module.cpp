#include "passes/trim_module.h"

#include <unordered_set>

#include "analysis/call_graph.h"
#include "passes/remove_dead_code.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

bool remove_unused_results(Function& function, ArrayRef<Instruction*> calls) {
  size_t count = function.result_types.size();
  for (size_t index = count; index-- > 0;) {
    if (llvm::any_of(calls, [&](const Instruction* call) { return call->result(index)->has_uses(); })) continue;
    for (Instruction* call : calls) call->remove_result(index);
    function.body().terminator().remove_operand(index);
    function.result_types.erase(function.result_types.begin() + index);
  }
  return function.result_types.size() != count;
}

/// Callers need not wait for a constant or for their own argument to come back.
bool forward_known_results(Function& function, ArrayRef<Instruction*> calls) {
  bool changed = false;
  for (size_t index = 0; index < function.result_types.size(); ++index) {
    Value* result = function.body().terminator().operand(index);
    if (result->definition()) continue;
    for (Instruction* call : calls) {
      changed |= redirect(call->result(index), result->is_argument() ? call->operand(result->index()) : result);
    }
  }
  return changed;
}

bool propagate_constant_arguments(Function& function, ArrayRef<Instruction*> calls) {
  bool changed = false;
  for (Value* parameter : function.parameters()) {
    Value* first = calls.front()->operand(parameter->index());
    auto passes_first = [&](const Instruction* call) { return call->operand(parameter->index()) == first; };
    if (isa<Constant>(first) && llvm::all_of(calls, passes_first)) changed |= redirect(parameter, first);
  }
  return changed;
}

bool remove_unused_parameters(Function& function, ArrayRef<Instruction*> calls) {
  size_t count = function.parameters().size();
  for (size_t index = count; index-- > 0;) {
    if (function.parameters()[index]->has_uses()) continue;
    for (Instruction* call : calls) call->remove_operand(index);
    function.body().remove_argument(index);
  }
  return function.parameters().size() != count;
}

/// Results die from the callers down, and parameters from the callees up.
bool trim_signatures(const CallGraph& graph) {
  Effects effects;
  bool changed = false;
  for (Function* function : llvm::reverse(graph.callees_first())) {
    std::vector<Instruction*> calls = graph.calls_to(*function);
    if (graph.is_pinned(*function) || calls.empty()) continue;
    changed |= propagate_constant_arguments(*function, calls);
    if (!remove_unused_results(*function, calls)) continue;
    remove_dead_code(*function, effects);
    changed = true;
  }
  std::unordered_set<const Function*> has_dead_code;
  for (Function* function : graph.callees_first()) {
    if (has_dead_code.contains(function)) remove_dead_code(*function, effects);
    std::vector<Instruction*> calls = graph.calls_to(*function);
    if (graph.is_pinned(*function) || calls.empty()) continue;
    bool has_forwarded = forward_known_results(*function, calls);
    if (!remove_unused_parameters(*function, calls) && !has_forwarded) continue;
    for (const Instruction* call : calls) has_dead_code.insert(&call->parent()->function());
    changed = true;
  }
  return changed;
}

bool remove_unread_globals(Module& module) {
  std::unordered_set<const Global*> shadows;
  for (const Global* global : module.globals()) shadows.insert(global->shadow);
  bool changed = false;
  for (Global* global : std::vector(module.globals())) {
    Space space = global->space();
    if ((space != Space::Table && space != Space::Group && space != Space::Private) || shadows.contains(global))
      continue;
    std::vector<Use*> uses = global->uses();
    if (!llvm::all_of(uses, [](const Use* use) { return use->user()->is(Op::Write) && use->index() == 0; })) continue;
    for (Use* use : uses) use->user()->erase();
    module.remove_global(*global);
    changed = true;
  }
  return changed;
}

}  // namespace

bool trim_module(Module& module) {
  CallGraph graph(module);
  size_t function_count = module.functions().size();
  module.remove_functions_if([&](Function& function) { return !graph.is_reachable(function); });
  bool changed = module.functions().size() != function_count;
  changed |= trim_signatures(graph);
  changed |= remove_unread_globals(module);
  return changed;
}

}  // namespace ombre
