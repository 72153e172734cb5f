#include "autodiff/linearize.h"

#include "autodiff/size_limits.h"
#include "autodiff/tangent_rules.h"
#include "base/diagnostics.h"
#include "base/pointer_map.h"
#include "ir/clone.h"
#include "ir/cotangent_type.h"
#include "passes/simplify.h"
#include "passes/sink_into_arms.h"

namespace ombre::autodiff {

using namespace ir;
using Duals = Linearizer::Duals;

namespace {

Values without_nulls(Values values) {
  std::erase(values, nullptr);
  return values;
}

/// Reads `values` as one primal for each of `dependences`, then one tangent for each that is active.
Duals unpack(ArrayRef<Value*> values, const Dependences& dependences) {
  Duals duals{values.take_front(dependences.size()).vec(), {}};
  size_t next = dependences.size();
  for (Dependence dependence : dependences) duals.tangents.push_back(dependence ? values[next++] : nullptr);
  return duals;
}

/// The same for values that have a tangent whether they are active or not.
Duals unpack_all(ArrayRef<Value*> values, const Dependences& dependences) {
  Duals duals{values.take_front(dependences.size()).vec(), values.drop_front(dependences.size()).vec()};
  for (size_t index = 0; index < dependences.size(); ++index) {
    if (!dependences[index]) duals.tangents[index] = nullptr;
  }
  return duals;
}

/// Writes the body of one linearized function.
class BodyLinearizer {
 public:
  BodyLinearizer(Linearizer& linearizer, const Activity& activity) : linearizer_(linearizer), activity_(activity) {}

  /// `shape` has a value for each that `from` yields, and tells which of them need a tangent.
  void linearize_region(Region& from, Region& to, ArrayRef<Value*> shape, Location location) {
    for (const Value* argument : from.arguments()) to.add_argument(argument->type());
    for (const Type* type : active_types(from.arguments())) to.add_argument(type);
    bind(from.arguments(), unpack(to.arguments(), activity_.of(from.arguments())));
    Builder builder(to, location);
    for (Instruction& instruction : from) {
      builder.location = instruction.location ? instruction.location : location;
      if (!instruction.is(Op::Yield)) visit(builder, instruction);
    }
    builder.yield(pack(builder, from.terminator().operands(), shape));
  }

 private:
  Value* tangent(const Value* original) const { return tangents_.get(original); }

  Duals duals_of(const Values& originals) const {
    Duals duals{primals_[originals], {}};
    for (const Value* original : originals) duals.tangents.push_back(tangent(original));
    return duals;
  }

  void bind(ArrayRef<Value*> originals, const Duals& duals) {
    for (auto [original, primal, tangent] : llvm::zip(originals, duals.primals, duals.tangents)) {
      primals_.map(original, primal);
      if (primal->region() && primal->name.empty()) primal->name = original->name;
      if (!tangent) continue;
      tangents_[original] = tangent;
      if (tangent->region() && tangent->name.empty() && !original->name.empty()) tangent->name = "d_" + original->name;
    }
  }

  TypeList active_types(ArrayRef<Value*> originals) const {
    TypeList types;
    for (const Value* original : originals) {
      if (activity_.of(original)) types.push_back(original->type());
    }
    return types;
  }

  /// The primals of `originals`, then their tangents at each place where `shape` is active.
  Values pack(Builder& builder, const Values& originals, ArrayRef<Value*> shape) const {
    Values packed = primals_[originals];
    for (auto [original, model] : llvm::zip(originals, shape)) {
      if (activity_.of(model)) packed.push_back(or_zero(builder, tangent(original), primals_[original]));
    }
    return packed;
  }

  /// Whether the host has already run the function for its results and its effects.
  bool is_second_run() const { return activity_.request.is_host_reverse(); }

  /// The answer takes a search of all accesses, so it is kept.
  bool must_write(const Global& memory) {
    auto [entry, is_new] = must_write_.try_emplace(&memory);
    if (is_new) entry->second = linearizer_.must_write(memory);
    return entry->second;
  }

  void visit(Builder& builder, Instruction& instruction) {
    if (instruction.has(Structured)) return visit_control(builder, instruction);
    if (instruction.is(Op::Call)) {
      bool is_passive = instruction.attributes.is_passive || activity_.request.is_passive;
      const CallPlan& plan = activity_.calls.at(&instruction);
      return bind(instruction.results(),
                  linearizer_.emit_call(builder, plan, duals_of(instruction.operands()), is_passive));
    }
    if (instruction.is(Op::Print) && is_second_run()) return;

    Values tangents = duals_of(instruction.operands()).tangents;
    Instruction& primal = primals_.clone(builder, instruction);
    if (is_memory_access(instruction)) {
      visit_access(builder, instruction, primal);
      if (is_second_run() && instruction.has(Writes) && !must_write(*cast<Global>(primal.operand(0)))) {
        primal.erase();
      }
      return;
    }
    if (instruction.results().empty() || !activity_.of(instruction.result())) return;
    bind(instruction.results(),
         {primal.results(), {tangent_of(builder, primal, tangents, activity_.request.purpose == Purpose::Forward)}});
  }

  void visit_control(Builder& builder, Instruction& original) {
    Values results = original.results();
    Values operands =
        original.is(Op::Loop) ? pack(builder, original.operands(), results) : primals_[original.operands()];
    Instruction& copy = builder.create(original.op(), operands, types_of(results), original.attributes);
    for (const Type* type : active_types(results)) copy.add_result(type);
    for (Region* region : original.regions()) linearize_region(*region, copy.add_region(), results, copy.location);
    bind(results, unpack(copy.results(), activity_.of(results)));
  }

  /// Does to the shadow, with the tangent, what `primal` does to the memory.
  void visit_access(Builder& builder, const Instruction& original, const Instruction& primal) {
    if (!activity_.mirrored.contains(&original)) return;
    Values operands = primal.operands();
    operands[0] = cast<Global>(operands[0])->shadow;
    // A shadow may keep floats for halves.
    const Type* own = original.has(Writes) ? operands[1]->type() : primal.type();
    bool is_wider = operands[0]->type()->element != primal.operand(0)->type()->element;
    const Type* stored = is_wider ? cotangent_type(builder.types(), own) : own;
    if (original.has(Writes)) {
      operands[1] = convert_elements(builder, or_zero(builder, tangent(original.operand(1)), operands[1]), stored);
    }
    Values found =
        builder.create(primal.op(), operands, TypeList(primal.results().size(), stored), primal.attributes).results();
    if (found.empty() || !original.has_uses()) return;
    bind(original.results(), {primal.results(), {convert_elements(builder, found.front(), own)}});
  }

  Linearizer& linearizer_;
  const Activity& activity_;
  Cloner primals_;
  PointerMap<Value*> tangents_;
  std::unordered_map<const Global*, bool> must_write_;
};

Values emit_primal_call(Builder& builder, Function& callee, const Values& arguments, bool is_passive) {
  Instruction& call = builder.call(callee, arguments);
  call.attributes.is_passive = is_passive;
  return call.results();
}

/// `linearized` is the exact derivative of a forward rule. At zero tangents, the rule's first results are the
/// function's own, and the derivatives of its last results are the function's tangents.
Duals emit_linearized_rule(Builder& builder, Function& linearized, const CallPlan& plan, const Duals& arguments) {
  Duals at_zero{arguments.primals, Values(arguments.primals.size())};
  Values operands = concat(at_zero.flattened(builder), without_nulls(arguments.tangents));
  Values results = plan.callee->rules.is_builtin ? Cloner().clone_body(builder, linearized.body(), operands)
                                                 : builder.call(linearized, operands).results().vec();
  Duals of_rule = unpack(results, plan.activity->results);
  size_t count = plan.results.size();
  return {ArrayRef<Value*>(of_rule.primals).take_front(count).vec(),
          ArrayRef<Value*>(of_rule.tangents).drop_front(count).vec()};
}

Duals emit_opaque_call(Builder& builder, const CallPlan& plan, const Duals& arguments, bool is_passive) {
  Function& callee = *plan.callee;
  Values primals = emit_primal_call(builder, callee, arguments.primals, is_passive);
  Instruction& linear = builder.create(Op::ForwardCall, arguments.flattened(builder),
                                       types_of(concat(primals, primals)), {.callee = &callee});
  return {primals, unpack_all(linear.results(), plan.results).tangents};
}

}  // namespace

Values Duals::flattened(Builder& builder) const {
  Values values = primals;
  for (auto [primal, tangent] : llvm::zip(primals, tangents)) values.push_back(or_zero(builder, tangent, primal));
  return values;
}

bool Linearizer::must_write(const Global& memory) const {
  return is_read_back(memory) || llvm::is_contained(results_, &memory);
}

Duals Linearizer::emit_call(Builder& builder, const CallPlan& plan, const Duals& arguments, bool is_passive) {
  switch (plan.kind) {
    case CallPlan::Kind::Primal:
      return unpack(emit_primal_call(builder, *plan.callee, arguments.primals, is_passive), plan.results);
    case CallPlan::Kind::Body: {
      Values operands = concat(arguments.primals, without_nulls(arguments.tangents));
      return unpack(builder.call(linearize(*plan.activity), operands).results(), plan.results);
    }
    case CallPlan::Kind::ForwardRule: {
      Values operands = arguments.flattened(builder);
      return unpack_all(builder.call(*plan.callee->rules.forward, operands).results(), plan.results);
    }
    case CallPlan::Kind::LinearizedRule:
      return emit_linearized_rule(builder, linearize(*plan.activity), plan, arguments);
    case CallPlan::Kind::BackwardRule: return emit_opaque_call(builder, plan, arguments, is_passive);
  }
  throw InternalError("a call has no plan");
}

Function& Linearizer::linearize(const Activity& activity) {
  if (auto found = known_.find(&activity); found != known_.end()) return *found->second;
  if (activity.request.purpose == Purpose::Reverse) check_reversible_size(activity);

  Function& original = *activity.request.function;
  Function& linearized = original.module().add_function(original.name + ".forward");
  linearized.location = original.location;
  linearized.inlining = original.inlining;
  linearized.checkpoint_hint = original.checkpoint_hint;
  BodyLinearizer(*this, activity)
      .linearize_region(original.body(), linearized.body(), original.body().terminator().operands(), original.location);
  linearized.result_types = types_of(linearized.body().terminator().operands());
  simplify(linearized, effects_);
  sink_into_arms(linearized, effects_);

  signatures_[&linearized] = {original.parameters().size(), original.result_types.size(),
                              activity.request.is_host_reverse()};
  known_[&activity] = &linearized;
  return linearized;
}

}  // namespace ombre::autodiff
