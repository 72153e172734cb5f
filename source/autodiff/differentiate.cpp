#include "autodiff/differentiate.h"

#include <fmt/core.h>
#include <llvm/Support/SaveAndRestore.h>

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/call_graph.h"
#include "autodiff/lost_gradients.h"
#include "autodiff/size_limits.h"
#include "autodiff/tiles.h"
#include "autodiff/transpose.h"
#include "base/diagnostics.h"
#include "passes/simplify.h"

namespace ombre {

using namespace ir;
using namespace autodiff;

namespace {

class Differentiator {
 public:
  Differentiator(Module& module, const DifferentiateOptions& options)
      : module_(module),
        reverse_(activities_, reverse_signatures_, options.results),
        splitter_(options, reverse_signatures_) {}

  void mark_as_outer() { activities_.is_over_derivative = true; }

  /// Removes the derivative calls in `function` and in all that it calls, innermost first.
  void prepare(Function& function) {
    if (auto found = is_prepared_.find(&function); found != is_prepared_.end()) {
      if (found->second) return;
      fail(function.location, "recursive-derivative",
           fmt::format("'{}' needs a derivative that is defined in terms of itself", function.name));
    }
    is_prepared_[&function] = false;
    std::vector<Instruction*> calls;
    function.body().walk([&](Instruction& instruction) {
      if (instruction.has(Calls)) calls.push_back(&instruction);
    });
    bool changed = false;
    for (Instruction* call : calls) {
      changed |= call->has(Derivative);
      if (call->is(Op::Call)) prepare(*call->attributes.callee);
      if (call->is(Op::ForwardCall)) expand_forward(*call);
      if (call->is(Op::BackwardCall)) expand_backward(*call);
    }
    // Tangents that turned out to be zero must not look active to a derivative of this function.
    if (changed) simplify(function);
    is_prepared_[&function] = true;
  }

 private:
  CallPlan plan(const Instruction& call, Purpose purpose, const std::vector<bool>& is_active) {
    Request request{.function = call.attributes.callee, .purpose = purpose};
    request.through_memory = call.attributes.through_memory;
    for (size_t index = 0; index < is_active.size(); ++index) {
      request.parameters.push_back(is_active[index] && holds_floats(call.operand(index)->type()) ? from_arguments : 0);
    }
    if (request.through_memory) shadow_variables();
    llvm::SaveAndRestore<size_t> waiting(waiting_orders_, waiting_orders_ + 1);
    CallPlan plan = activities_.plan_call(request);
    if (request.through_memory) diagnose_rule_over_memory(activities_, plan, call.location);
    return plan;
  }

  /// A buffer's gradient is followed through static and groupshared variables too. A shadow that nothing uses costs
  /// nothing.
  void shadow_variables() {
    std::vector<Global*> globals = module_.globals();
    if (std::exchange(has_variable_shadows_, true) || llvm::none_of(globals, [](Global* one) { return one->shadow; }))
      return;
    for (Global* global : globals) {
      if (global->space() != Space::Private && global->space() != Space::Group) continue;
      global->shadow = module_.add_global("d_" + global->name, global->space(), global->contents());
    }
  }

  void expand_forward(Instruction& call) {
    size_t count = call.operand_count() / 2;
    Linearizer::Duals arguments{call.operands(), call.operands(count)};
    arguments.primals.resize(count);
    std::vector<bool> is_active;
    for (Value*& tangent : arguments.tangents) {
      if (is_zero(tangent) || !holds_floats(tangent->type())) tangent = nullptr;
      is_active.push_back(tangent != nullptr);
    }
    Builder builder = Builder::before(call);
    CallPlan how = plan(call, Purpose::Forward, is_active);
    size_t old_functions = module_.functions().size();
    call.replace_with(forward_.emit_call(builder, how, arguments, call.attributes.is_passive).flattened(builder));
    forecast_.add(call, waiting_orders_, ArrayRef<Function*>(module_.functions()).drop_front(old_functions));
  }

  void expand_backward(Instruction& call) {
    std::vector<bool> is_active;
    for (const Value* cotangent : call.results()) is_active.push_back(cotangent->has_uses());
    CallPlan how = plan(call, Purpose::Reverse, is_active);
    Builder builder = Builder::before(call);
    if (how.kind == CallPlan::Kind::BackwardRule) {
      return call.replace_with(builder.call(*how.callee->rules.backward, call.operands()).results());
    }

    Values arguments = call.operands();
    Values cotangents = call.operands(is_active.size());
    arguments.resize(is_active.size());
    Values receivers;
    for (Value* result : call.results()) {
      if (result->has_uses() && holds_floats(result->type())) receivers.push_back(result);
    }
    Function& linearized = linearized_call(how, call, receivers);
    std::vector<bool> wanted;
    for (const Value* cotangent : cotangents) wanted.push_back(!is_zero(cotangent));
    StoragePolicy& policy = splitter_.policy_for(Effects().of(call).writes);
    const Halves& halves = splitter_.split(linearized, wanted, policy);
    Function& backward = transposers_.try_emplace(&policy, splitter_, policy).first->second.transpose(*halves.linear);
    for (const Value* saved : halves.primal->body().terminator().operands(cotangents.size()))
      splitter_.log.saved(saved);

    ArrayRef<Value*> saved = builder.call(*halves.primal, arguments).results().drop_front(cotangents.size());
    if (call.attributes.through_memory) diagnose_rule_writes(*call.attributes.callee, backward);
    clear_tiles(builder, group_shadows_in(backward));
    Values gradients = builder.call(backward, concat(concat(arguments, saved), cotangents)).results();
    for (auto [receiver, gradient] : llvm::zip(receivers, gradients)) receiver->replace_all_uses_with(gradient);
    for (Value* result : call.results()) result->replace_all_uses_with(module_.zero(result->type()));
    call.erase();
  }

  /// A linearized function that does what `how` plans, whatever its kind. It has a tangent parameter for the argument
  /// at the position of each of `receivers`, and a tangent for every result.
  Function& linearized_call(const CallPlan& how, const Instruction& call, const Values& receivers) {
    Function& callee = *call.attributes.callee;
    size_t count = callee.parameters().size();
    Function& linearized =
        module_.add_function(callee.name + ".forward", types_of(concat(callee.parameters(), receivers)));
    linearized.location = call.location;
    Linearizer::Duals arguments{ArrayRef<Value*>(linearized.parameters()).take_front(count).vec(), Values(count)};
    for (size_t index = 0; index < receivers.size(); ++index) {
      arguments.tangents[receivers[index]->index()] = linearized.parameters()[count + index];
    }
    Builder builder(linearized.body(), call.location);
    Values results = reverse_.emit_call(builder, how, arguments, false).flattened(builder);
    builder.yield(results);
    linearized.result_types = types_of(results);
    reverse_signatures_[&linearized] = {count, callee.result_types.size()};
    return linearized;
  }

  Tiles group_shadows_in(Function& function) const {
    Tiles shadows = Effects().of(function).writes;
    std::erase_if(shadows, [&](const Global* written) {
      return written->space() != Space::Group ||
             llvm::none_of(module_.globals(), [&](const Global* global) { return global->shadow == written; });
    });
    return shadows;
  }

  Module& module_;

  ActivityAnalysis activities_{[this](Function& function) { prepare(function); }};
  // What forward mode makes is ordinary code to any later derivative, so the two modes share no function.
  TangentSignatures forward_signatures_;
  TangentSignatures reverse_signatures_;
  Linearizer forward_{activities_, forward_signatures_};
  Linearizer reverse_;
  Splitter splitter_;
  std::map<const StoragePolicy*, Transposer> transposers_;
  std::unordered_map<const Function*, bool> is_prepared_;
  /// How many derivative calls are being planned, and wait for those inside them.
  size_t waiting_orders_ = 0;
  OrderForecast forecast_;
  bool has_variable_shadows_ = false;
};

/// Leaves only what `roots` call, with no trace of derivatives.
void finish(Module& module, const std::vector<Function*>& roots) {
  for (Function* function : module.functions()) function->rules = {};
  std::vector<Function*> reached = callees_first(roots);
  std::unordered_set<const Function*> kept(reached.begin(), reached.end());
  module.remove_functions_if([&](const Function& function) { return !kept.contains(&function); });
  for (Function* function : reached) {
    function->body().walk([](Instruction& instruction) {
      instruction.attributes.is_passive = false;
      if (instruction.has(Derivative)) instruction.replace_with(instruction.operands());
    });
  }
  module.form = Form::Differentiated;
}

/// Expands the derivative inside the entry point's own, and changes to the shadows of the outer one. Returns the
/// shadows that the inner one had.
std::vector<Global*> expand_inner_derivative(Module& module, const DifferentiateOptions& options) {
  Differentiator inner(module, options);
  module.entry.function->body().walk([&](Instruction& instruction) {
    if (instruction.attributes.through_memory) inner.prepare(*instruction.attributes.callee);
  });
  std::vector<Global*> inner_shadows;
  for (Global* global : module.globals()) {
    if (global->shadow) inner_shadows.push_back(std::exchange(global->shadow, nullptr));
  }
  for (auto [memory, shadow] : *options.outer_shadows) memory->shadow = shadow;
  return inner_shadows;
}

/// A kernel for a second derivative does not give the first.
void drop_unread_writes(const std::vector<Global*>& shadows) {
  for (Global* shadow : shadows) {
    if (is_read_back(*shadow)) continue;
    for (Use* use : std::vector(shadow->uses())) {
      if (use->user()->has(Writes)) use->user()->erase();
    }
  }
}

}  // namespace

bool differentiate(Module& module, const DifferentiateOptions& options) {
  bool has_one_root = module.entry.function && !options.keeps_rules;
  std::vector<Function*> roots = has_one_root ? std::vector{module.entry.function} : module.functions();
  Differentiator differentiator(module, options);
  std::vector<Global*> inner_shadows;
  if (options.outer_shadows) {
    inner_shadows = expand_inner_derivative(module, options);
    differentiator.mark_as_outer();
  }
  for (Function* root : roots) differentiator.prepare(*root);
  if (!options.keeps_rules) finish(module, roots);
  drop_unread_writes(inner_shadows);
  return true;
}

}  // namespace ombre
