#include "lower/derivatives.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/loss.h"
#include "ir/type_rules.h"
#include "lower/differentials.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;
using typed::Tracking;

/// A parameter or a result of the primal function.
struct Port {
  const typed::Type* type;
  Tracking tracking;
  /// Its positions among the IR function's parameters and among its results.
  std::optional<size_t> input;
  std::optional<size_t> output;

  bool has_tangent() const { return tracking == Tracking::Value; }
  bool is_paired() const { return has_tangent() || tracking == Tracking::Pointer; }
};

/// Takes the values of a list one by one.
class Reader {
 public:
  explicit Reader(Values values) : values_(std::move(values)) {}
  Value* next() { return values_.at(next_++); }

 private:
  Values values_;
  size_t next_ = 0;
};

/// Writes the body of one bridge. For each port of the primal function, the language's derivative functions have:
///
///                 forward       backward
///   in            in pair       inout pair, whose `d` comes back as the gradient
///   inout         inout pair    inout pair, whose `d` also brings the cotangent
///   out, result   out pair      in Differential (the result's comes last)
///
/// A port with no tangent keeps its direction going forward; going backward it is `in` if it is an input at all.
class Bridge {
 public:
  Bridge(Context& context, const typed::Function& primal, ir::Function& bridge)
      : context_(context),
        module_(context.module),
        primal_(context.function(primal)),
        bridge_(bridge),
        builder_(bridge.body(), bridge.location),
        convert_(builder_, context.types) {
    size_t inputs = 0;
    size_t outputs = returns_value(primal) ? 1 : 0;
    for (const typed::Variable* parameter : primal.parameters) {
      if (context.needs_address(*parameter)) refuse(primal);
      Port& port = ports_.emplace_back(Port{parameter->type, parameter->tracking});
      if (is_input(*parameter)) port.input = inputs++;
      if (is_output(*parameter)) port.output = outputs++;
    }
    if (primal.error_type) refuse(primal);
    if (returns_value(primal)) ports_.push_back({primal.result, primal.result_tracking, std::nullopt, 0});
  }

  void call_forward() {
    Values arguments = zeros(input_types());
    Values tangents = arguments;
    for (const Port& port : ports_) {
      if (port.input) unpair(port, bridge_.parameters()[*port.input], arguments[*port.input], tangents[*port.input]);
    }
    const Values both = derivative_call(Op::ForwardCall, ir::concat(arguments, tangents));
    Values results(primal_.result_types.size());
    for (const Port& port : ports_) {
      if (!port.output) continue;
      const size_t i = *port.output;
      results[i] = pair(port, bridge_.result_types.at(i), both[i], both[results.size() + i]);
    }
    builder_.yield(results);
  }

  void call_forward_rule(ir::Function& rule) {
    const Values& both = bridge_.parameters();
    Values arguments(primal_.parameters().size());
    for (const Port& port : ports_) {
      if (!port.input) continue;
      const size_t i = *port.input;
      arguments[i] = pair(port, rule.parameters().at(i)->type(), both[i], both[arguments.size() + i]);
    }
    const Values pairs = builder_.call(rule, arguments).results();
    Values results = zeros(primal_.result_types);
    Values tangents = results;
    for (const Port& port : ports_) {
      if (port.output) unpair(port, pairs.at(*port.output), results[*port.output], tangents[*port.output]);
    }
    builder_.yield(ir::concat(results, tangents));
  }

  void call_backward() {
    Reader parameters(bridge_.parameters());
    Values arguments = zeros(input_types());
    Values cotangents = zeros(primal_.result_types);
    for (const Port& port : ports_) {
      Value* given = port.input || port.has_tangent() ? parameters.next() : nullptr;
      if (port.input) arguments[*port.input] = primal_of(port, given);
      if (port.output && port.has_tangent()) {
        cotangents[*port.output] = convert_.to_tangent(*port.type, port.input ? builder_.extract_at(given, 1) : given);
      }
    }
    const Values gradients = derivative_call(Op::BackwardCall, ir::concat(arguments, cotangents));
    Values results;
    for (const Port& port : ports_) {
      if (!port.input || !port.has_tangent()) continue;
      results.push_back(
          pair(port, bridge_.result_types.at(results.size()), arguments[*port.input], gradients[*port.input]));
    }
    builder_.yield(results);
  }

  void call_backward_rule(ir::Function& rule) {
    const size_t input_count = primal_.parameters().size();
    const ir::ArrayRef<Value*> inputs = ir::ArrayRef(bridge_.parameters()).take_front(input_count);
    const Values outputs = outputs_for_tags(inputs);
    Values arguments;
    for (const Port& port : ports_) {
      if (!port.input && !port.has_tangent()) continue;
      const ir::Type* type = rule.parameters().at(arguments.size())->type();
      if (port.output && port.has_tangent()) {
        Value* cotangent = bridge_.parameters()[input_count + *port.output];
        Value* differential = convert_.to_differential(*port.type, cotangent, outputs[*port.output]);
        arguments.push_back(port.input ? builder_.construct(type, {inputs[*port.input], differential}) : differential);
      } else if (port.has_tangent() && port.type->custom_zero) {
        Value* zero = builder_.call(context_.function(*port.type->custom_zero), {}).result();
        arguments.push_back(builder_.construct(type, {inputs[*port.input], zero}));
      } else {
        Value* input = inputs[*port.input];
        arguments.push_back(pair(port, type, input, module_.zero(input->type())));
      }
    }
    Reader pairs(builder_.call(rule, arguments).results());
    Values gradients = zeros(input_types());
    for (const Port& port : ports_) {
      if (!port.input || !port.has_tangent()) continue;
      gradients[*port.input] = convert_.to_tangent(*port.type, builder_.extract_at(pairs.next(), 1));
    }
    builder_.yield(gradients);
  }

 private:
  [[noreturn]] void refuse(const typed::Function& primal) const {
    fail(bridge_.location, "unsupported",
         fmt::format("'{}' throws or takes a reference, so it cannot have a derivative function", primal.name),
         "differentiate a function that calls it");
  }

  ir::TypeList input_types() const { return ir::types_of(primal_.parameters()); }

  Values zeros(const ir::TypeList& types) const {
    Values values;
    for (const ir::Type* type : types) values.push_back(module_.zero(type));
    return values;
  }

  Values derivative_call(Op op, const Values& operands) {
    return builder_.create(op, operands, ir::call_signature(op, primal_).results, {.callee = &primal_}).results();
  }

  /// A cotangent says nothing of which type an interface-typed result had, so the function runs again to tell.
  Values outputs_for_tags(ir::ArrayRef<Value*> inputs) {
    const bool is_needed = llvm::any_of(ports_, [&](const Port& port) {
      return port.output && port.has_tangent() && context_.types.holds_tags(*port.type);
    });
    if (!is_needed) return Values(primal_.result_types.size());
    return builder_.create(Op::Call, inputs, primal_.result_types, {.callee = &primal_, .is_passive = true}).results();
  }

  Value* pair(const Port& port, const ir::Type* pair_type, Value* primal, Value* tangent) {
    if (!port.is_paired()) return primal;
    Value* differential = port.has_tangent() ? convert_.to_differential(*port.type, tangent, primal)
                                             : convert_.differential_pointer(*port.type, primal);
    Values parts = {primal, differential};
    if (pair_type->part_count() > 2) parts.push_back(module_.zero(pair_type->part(2)));
    return builder_.construct(pair_type, parts);
  }

  Value* primal_of(const Port& port, Value* pair) {
    if (!port.is_paired()) return pair;
    Value* primal = builder_.extract_at(pair, 0);
    return port.has_tangent() ? primal : convert_.join_pointers(*port.type, primal, builder_.extract_at(pair, 1));
  }

  /// Leaves `tangent` as it is if the port has none.
  void unpair(const Port& port, Value* pair, Value*& primal, Value*& tangent) {
    primal = primal_of(port, pair);
    if (port.has_tangent()) tangent = convert_.to_tangent(*port.type, builder_.extract_at(pair, 1));
  }

  Context& context_;
  ir::Module& module_;
  ir::Function& primal_;
  ir::Function& bridge_;
  ir::Builder builder_;
  Differentials convert_;
  std::vector<Port> ports_;
};

ir::Function& add_rule(Op call, ir::Function& primal, const typed::Function& rule) {
  const ir::Signature signature = ir::call_signature(call, primal);
  const std::string name = primal.name + (call == Op::ForwardCall ? "_forward" : "_backward");
  ir::Function& bridge = primal.module().add_function(name, signature.parameters, signature.results);
  bridge.location = rule.location;
  return bridge;
}

bool holds_reals(const typed::Type& type) {
  if (type.kind == typed::TypeKind::Array) return holds_reals(*type.element);
  return type.is_numeric()
             ? is_float(type.scalar)
             : llvm::any_of(type.fields, [](const typed::Field& field) { return holds_reals(*field.type); });
}

/// Whether its `Differential` leaves out reals that are not `no_diff`.
bool is_partly_covered(const typed::Type& type) {
  if (type.kind == typed::TypeKind::Array) return is_partly_covered(*type.element);
  return llvm::any_of(type.fields, [](const typed::Field& field) {
    return field.derivative ? is_partly_covered(*field.type) : !field.is_detached && holds_reals(*field.type);
  });
}

Value* mark_lost(ir::Builder& builder, Value* value, ir::Loss reason, const std::string& subject) {
  const ir::Attributes why{.literals = {static_cast<int64_t>(reason)}, .text = subject};
  return builder.create(Op::Lose, {value}, {value->type()}, why).result();
}

}  // namespace

Value* mark_uncovered(ir::Builder& builder, const typed::Type& type, Tracking tracking, Value* value,
                      const std::string& what) {
  if (tracking == Tracking::Plain && holds_reals(type)) return mark_lost(builder, value, ir::Loss::Uncovered, what);
  if (tracking != Tracking::Value || !is_partly_covered(type)) return value;
  if (type.kind == typed::TypeKind::Array) {
    return build_array(builder, value->type(), [&](ir::Builder& inside, Value* index) {
      return mark_uncovered(inside, *type.element, tracking, inside.extract(value, {index}), what);
    });
  }
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const typed::Field& field = type.fields[i];
    if (field.is_detached) continue;
    Value* marked = mark_uncovered(builder, *field.type, field.derivative ? Tracking::Value : Tracking::Plain,
                                   builder.extract_at(value, i), fmt::format("the field '{}' of {}", field.name, what));
    value = builder.insert(value, marked, {builder.module().i32(i)});
  }
  return value;
}

Value* mark_custom_sum(ir::Builder& builder, const typed::Type& type, Value* field) {
  return mark_lost(builder, field, ir::Loss::CustomSum, type.name);
}

void lower_derivative_function(Context& context, const typed::Function& source, ir::Function& function) {
  Bridge bridge(context, *source.primal, function);
  if (source.kind == typed::FunctionKind::Forward) {
    bridge.call_forward();
  } else {
    bridge.call_backward();
  }
}

void define_by_rule(ir::Function& function) {
  ir::Builder builder(function.body(), function.location);
  ir::Function& rule = function.rules.substitute ? *function.rules.substitute : *function.rules.forward;
  Values arguments = function.parameters();
  for (const Value* tangent : llvm::drop_begin(rule.parameters(), arguments.size())) {
    arguments.push_back(function.module().zero(tangent->type()));
  }
  builder.yield(ir::ArrayRef(builder.call(rule, arguments).results()).take_front(function.result_types.size()));
}

void lower_rules(Context& context, const typed::Function& source, ir::Function& function) {
  ir::DerivativeRules& rules = function.rules;
  if (const typed::Function* rule = source.forward_rule) {
    rules.forward = &add_rule(Op::ForwardCall, function, *rule);
    Bridge(context, source, *rules.forward).call_forward_rule(context.function(*rule));
    rules.is_builtin = !rule->location.is_in_user_code() && !source.backward_rule && !source.substitute;
  }
  if (const typed::Function* rule = source.backward_rule) {
    rules.backward = &add_rule(Op::BackwardCall, function, *rule);
    Bridge(context, source, *rules.backward).call_backward_rule(context.function(*rule));
  }
  if (source.substitute) rules.substitute = &context.function(*source.substitute);
  for (const ir::Function* next = rules.substitute; next; next = next->rules.substitute) {
    if (next != &function) continue;
    fail(function.location, "recursive-derivative", fmt::format("'{}' is its own primal substitute", function.name));
  }
}

}  // namespace ombre::lower
