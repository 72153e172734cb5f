#include "autodiff/differentiate.h"

#include <fmt/core.h>
#include <llvm/Support/SaveAndRestore.h>

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/call_graph.h"
#include "autodiff/bits/follow_bits.h"
#include "autodiff/lost_derivatives.h"
#include "autodiff/size_limits.h"
#include "autodiff/tiles.h"
#include "autodiff/transpose.h"
#include "base/diagnostics.h"
#include "ir/cotangent_type.h"
#include "passes/simplify.h"

namespace ombre {

using namespace ir;
using namespace autodiff;

namespace {

void write_zeros(Builder& builder, Global* memory, const Values& path) {
  Module& module = builder.module();
  const Type* type = type_at(memory->contents(), path);
  if (!type->innermost()->is_struct()) return builder.write(memory, module.zero(type), path);
  if (type->is_struct()) {
    for (uint32_t field = 0; field < type->part_count(); ++field) {
      write_zeros(builder, memory, concat(path, {module.i32(field)}));
    }
    return;
  }
  builder.repeat(module.i32(type->length), {}, [&](Builder& inside, Value* index, const Values&) {
    write_zeros(inside, memory, concat(path, {index}));
    return Values();
  });
}

/// The shadows that static and groupshared variables have while one derivative call is expanded. No two calls share
/// one, since either may lie inside the other.
class VariableShadows {
 public:
  VariableShadows(Module& module, const CallPlan& plan) {
    for (Global* global : std::vector(module.globals())) {
      if (!plan.variables.contains(global)) continue;
      global->shadow =
          module.add_global("d_" + global->name, global->space(), cotangent_type(module.types, global->contents()));
      variables_.push_back(global);
    }
  }
  VariableShadows(const VariableShadows&) = delete;
  VariableShadows& operator=(const VariableShadows&) = delete;
  ~VariableShadows() {
    for (Global* variable : variables_) variable->shadow = nullptr;
  }

  /// Not every write is mirrored, so what is read of these must start as zero.
  Tiles tiles() const {
    Tiles shadows;
    for (const Global* variable : variables_) {
      if (variable->space() == Space::Group) shadows.push_back(variable->shadow);
    }
    return shadows;
  }

  /// The host's call runs once, and finds them zero.
  void clear_statics(Builder& builder, const Instruction& call) const {
    if (call.attributes.through_memory) return;
    for (const Global* variable : variables_) write_zeros(builder, variable->shadow, {});
  }

 private:
  std::vector<Global*> variables_;
};

class Differentiator {
 public:
  Differentiator(Module& module, const DifferentiateOptions& options)
      : module_(module),
        results_(options.results),
        reverse_(reverse_signatures_, options.results),
        splitter_(options, reverse_signatures_) {}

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
  CallPlan plan(const Instruction& call) {
    llvm::SaveAndRestore<size_t> waiting(waiting_orders_, waiting_orders_ + 1);
    return dependence_.plan_call(call, request_of(call));
  }

  /// Code that names the shadows of variables serves one derivative call alone.
  Linearizer::Duals emit_call(Builder& builder, const Instruction& call, const CallPlan& how,
                              const Linearizer::Duals& arguments) {
    bool is_forward = call.is(Op::ForwardCall);
    bool is_passive = is_forward && call.attributes.is_passive;
    if (how.variables.empty()) return (is_forward ? forward_ : reverse_).emit_call(builder, how, arguments, is_passive);
    Linearizer own(is_forward ? forward_signatures_ : reverse_signatures_, results_);
    return own.emit_call(builder, how, arguments, is_passive);
  }

  void expand_forward(Instruction& call) {
    size_t count = call.operand_count() / 2;
    Linearizer::Duals arguments{call.operands(), call.operands(count)};
    arguments.primals.resize(count);
    for (Value*& tangent : arguments.tangents) {
      if (is_zero(tangent) || !holds_floats(tangent->type())) tangent = nullptr;
    }
    Builder builder = Builder::before(call);
    CallPlan how = plan(call);
    VariableShadows shadows(module_, how);
    shadows.clear_statics(builder, call);
    clear_tiles(builder, shadows.tiles());
    size_t old_functions = module_.functions().size();
    call.replace_with(emit_call(builder, call, how, arguments).flattened(builder));
    forecast_.add(call, waiting_orders_, ArrayRef<Function*>(module_.functions()).drop_front(old_functions));
  }

  void expand_backward(Instruction& call) {
    CallPlan how = plan(call);
    VariableShadows shadows(module_, how);
    Builder builder = Builder::before(call);
    if (how.kind == CallPlan::Kind::BackwardRule) {
      return call.replace_with(builder.call(*how.callee->rules.backward, call.operands()).results());
    }

    Values arguments = call.operands();
    Values cotangents = call.operands(call.results().size());
    arguments.resize(call.results().size());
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
    shadows.clear_statics(builder, call);
    clear_tiles(builder, group_shadows_in(backward));
    for (Value*& cotangent : cotangents) {
      cotangent = convert_elements(builder, cotangent, cotangent_type(module_.types, cotangent->type()));
    }
    Values gradients = builder.call(backward, concat(concat(arguments, saved), cotangents)).results();
    for (auto [receiver, gradient] : llvm::zip(receivers, gradients)) {
      receiver->replace_all_uses_with(convert_elements(builder, gradient, receiver->type()));
    }
    for (Value* result : call.results()) result->replace_all_uses_with(module_.zero(result->type()));
    call.erase();
  }

  /// A linearized function that does what `how` plans, whatever its kind. It has a tangent parameter for the argument
  /// at the position of each of `receivers`, and a tangent for every result.
  Function& linearized_call(const CallPlan& how, const Instruction& call, const Values& receivers) {
    Function& callee = *call.attributes.callee;
    size_t count = callee.parameters().size();
    TypeList parameters = types_of(callee.parameters());
    for (const Value* receiver : receivers) parameters.push_back(parameters[receiver->index()]);
    Function& linearized = module_.add_function(callee.name + ".forward", parameters);
    linearized.location = call.location;
    Linearizer::Duals arguments{ArrayRef<Value*>(linearized.parameters()).take_front(count).vec(), Values(count)};
    for (size_t index = 0; index < receivers.size(); ++index) {
      arguments.tangents[receivers[index]->index()] = linearized.parameters()[count + index];
    }
    Builder builder(linearized.body(), call.location);
    Values results = emit_call(builder, call, how, arguments).flattened(builder);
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
  std::vector<Global*> results_;

  DependenceAnalysis dependence_{[this](Function& function) { prepare(function); }};
  // What forward mode makes is ordinary code to any later derivative, so the two modes share no function.
  TangentSignatures forward_signatures_;
  TangentSignatures reverse_signatures_;
  Linearizer forward_{forward_signatures_};
  Linearizer reverse_;
  Splitter splitter_;
  std::map<const StoragePolicy*, Transposer> transposers_;
  std::unordered_map<const Function*, bool> is_prepared_;
  /// How many derivative calls are being planned, and wait for those inside them.
  size_t waiting_orders_ = 0;
  OrderForecast forecast_;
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
      if (instruction.has(Derivative)) instruction.replace_with(instruction.operand(0));
    });
  }
  module.form = Form::Differentiated;
}

/// So that a trace shows that a value came through such a function, even if its body only hands the value on.
void mark_results_of_rules(Module& module) {
  for (Function* function : module.functions()) {
    if (!function->rules.any() || function->rules.is_builtin) continue;
    Instruction& yield = function->body().terminator();
    for (size_t index = 0; index < yield.operand_count(); ++index) {
      Value* result = yield.operand(index);
      if (!result->is_argument() || !holds_floats(result->type())) continue;
      yield.set_operand(index, Builder::before(yield).value(Op::Attach, result->type(), {result, result}));
    }
  }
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

std::vector<Function*> roots_of(Module& module, const DifferentiateOptions& options) {
  return module.entry.function && !options.keeps_rules ? std::vector{module.entry.function} : module.functions();
}

/// A derivative call that is all that the entry point does, as in a slangtorch kernel, is made by a whole group
/// together. So it can follow groupshared memory as the host's does. Returns whether there is such a call.
bool follow_group_memory(Module& module) {
  auto is_shared = [](const Global* global) { return global->space() == Space::Group; };
  if (!module.entry.function || llvm::none_of(module.globals(), is_shared)) return false;
  Instruction* last = module.entry.function->body().terminator().previous();
  bool is_whole_kernel = last && last->has(Calls) && last->has(Derivative);
  return is_whole_kernel && !std::exchange(last->attributes.through_memory, true);
}

/// Most programs lose nothing as they are written. The others get a second look, once what plainly does not matter has
/// gone.
void refuse_lost_derivatives(Module& module, const DifferentiateOptions& options) {
  if (!find_lost_derivative(roots_of(module, options), options)) return;
  simplify(module);
  std::optional<Diagnostic> error = find_lost_derivative(roots_of(module, options), options);
  if (error && follow_group_memory(module)) error = find_lost_derivative(roots_of(module, options), options);
  if (error) throw CompileError({std::move(*error)});
}

void remove_markers_if(Module& module, llvm::function_ref<bool(const Instruction&)> is_done) {
  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& marker) {
      if (marker.has(Derivative) && !marker.has(Calls) && is_done(marker)) marker.replace_with(marker.operand(0));
    });
  }
}

/// Whether it matters only to `follow_bits` and to the search for losses, and would be in the optimiser's way.
bool is_spent(const Instruction& marker) {
  return marker.is(Op::Lose) || !holds_floats(marker.type()) || !holds_floats(marker.operands().back()->type());
}

}  // namespace

bool differentiate(Module& module, const DifferentiateOptions& given) {
  DifferentiateOptions options = given;
  std::vector<Global*> stand_ins = follow_bits(module, options);
  if (!options.keeps_rules) refuse_lost_derivatives(module, options);
  remove_markers_if(module, is_spent);
  if (options.optimize) options.optimize();

  std::vector<Function*> roots = roots_of(module, options);
  std::vector<Global*> inner_shadows;
  if (options.outer_shadows) inner_shadows = expand_inner_derivative(module, options);
  Differentiator differentiator(module, options);
  for (Function* root : roots) differentiator.prepare(*root);
  options.keeps_rules ? mark_results_of_rules(module) : finish(module, roots);
  remove_stand_ins(module, stand_ins);
  drop_unread_writes(inner_shadows);
  return true;
}

}  // namespace ombre
