#include "compiler/mapped_kernel.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "compiler/leaves.h"
#include "ir/builder.h"
#include "ir/cotangent_type.h"

namespace ombre {
namespace {

using namespace ir;
using Role = Slot::Role;

/// The GPU targets put their own in its place.
constexpr uint32_t default_group_size = 64;

bool holds_matrix(const Type* type) { return type->is_matrix || (type->is_array() && holds_matrix(type->element)); }

const char* prefix_for(Role role) {
  switch (role) {
    case Role::InputDerivative:
    case Role::OutputDerivative: return "d_";
    case Role::Variation: return "v_";
    case Role::SecondDerivative: return "v_d_";
    default: return "";
  }
}

Values derivative_call(Builder& builder, Op op, Function& callee, const Values& operands, const TypeList& results) {
  return builder.create(op, operands, results, {.callee = &callee, .through_memory = true}).results();
}

/// A backward call takes its values from the user's substitutes and forward rules, and prints nothing.
bool may_change_under_autodiff(const Module& module) {
  return llvm::any_of(module.functions(), [](Function* function) {
    bool prints = false;
    function->body().walk([&](Instruction& instruction) { prints |= instruction.is(Op::Print); });
    return prints || function->rules.substitute || (function->rules.forward && !function->rules.is_builtin);
  });
}

class KernelBuilder {
 public:
  KernelBuilder(Function& function, const Mapping& mapping)
      : function_(function),
        module_(function.module()),
        mapping_(mapping),
        kernel_(add_kernel_function(function, mapping.mode)),
        builder_(kernel_.body(), function.location) {}

  std::vector<Slot> build(const std::vector<std::string>& result_names) {
    std::vector<Global*> used_globals = host_globals(module_);
    find_leaves(result_names);
    ensure(mapping_.inputs.size() == inputs_.size() + used_globals.size(), "a mapping has one use for each input");
    ensure(mapping_.active_outputs.size() == outputs_.size(), "a mapping has one flag for each output");

    for (size_t at = 0; at < used_globals.size(); ++at) bind_memory(*used_globals[at], inputs_.size() + at);
    module_.entry = {.function = &kernel_, .group_size = {default_group_size, 1, 1}};
    module_.entry.element_count = add_count("element_count", Role::ElementCount, 0);
    element_ = builder_.value(Op::ElementIndex, module_.types.u32());
    for (uint32_t axis = 0; mapping_.rank > 1 && axis < mapping_.rank; ++axis) {
      axis_sizes_.push_back(builder_.read(add_count(fmt::format("axis_size_{}", axis), Role::AxisSize, axis)));
    }

    read_inputs();
    switch (mapping_.mode) {
      case Mode::Primal: write_outputs(builder_.call(make_body(), arguments_).results()); break;
      case Mode::Forward: add_forward_call(); break;
      case Mode::Backward: add_backward_call(); break;
    }
    builder_.yield();
    return std::move(slots_);
  }

 private:
  /// An input that is a value, not a buffer.
  struct Operand {
    uint32_t leaf;
    Value* index;
  };

  Function* default_of(const Value* parameter) const {
    return parameter->index() < mapping_.defaults.size() ? mapping_.defaults[parameter->index()] : nullptr;
  }

  void find_leaves(const std::vector<std::string>& result_names) {
    for (const Value* parameter : function_.parameters()) {
      if (default_of(parameter)) continue;
      collect_leaves(module_.types, parameter->type(), parameter->name, function_.location, inputs_);
    }
    for (size_t at = 0; at < function_.result_types.size(); ++at) {
      collect_leaves(module_.types, function_.result_types[at], result_names.at(at), function_.location, outputs_);
    }
    if (llvm::any_of(outputs_, [](const Leaf& leaf) { return leaf.type->is_memory(); })) {
      fail(function_.location, "unsupported", "the host cannot call a function that gives back a buffer");
    }
  }

  Global* add_global(std::string name, Space space, const Type* contents) {
    Global* global = module_.add_global(std::move(name), space, contents);
    global->location = function_.location;
    return global;
  }

  Global* add_slot(std::string name, Space space, const Type* contents, Role role, uint32_t index) {
    slots_.push_back({add_global(std::move(name), space, contents), role, index});
    return slots_.back().global;
  }

  Global* add_count(std::string name, Role role, uint32_t index) {
    return add_slot(std::move(name), Space::Uniform, module_.types.u32(), role, index);
  }

  /// A leaf is rows, then columns, whatever the module's layout for buffers; only a field can say so.
  bool needs_own_layout(const Type* leaf) const {
    return module_.matrix_layout != MatrixLayout::RowMajor && holds_matrix(leaf);
  }

  /// An array with one item of `leaf` for each element of the batch that it spans.
  Global* add_array(const Leaf& leaf, Space space, Role role, uint32_t index) {
    const Type* item = leaf.type;
    if (needs_own_layout(item)) {
      item = module_.types.structure("Rows", {{.name = "rows", .type = item, .matrix_layout = MatrixLayout::RowMajor}});
    }
    return add_slot(prefix_for(role) + leaf.name, space, module_.types.unsized(item), role, index);
  }

  Values path_to(const Leaf& leaf, Value* index) {
    return needs_own_layout(leaf.type) ? Values{index, module_.i32(0)} : Values{index};
  }

  Value* read(const Leaf& leaf, Role role, uint32_t number, Value* index) {
    Value* value = builder_.read(add_array(leaf, Space::Buffer, role, number), path_to(leaf, index));
    value->name = leaf.name;
    return value;
  }

  void write(const Leaf& leaf, Role role, uint32_t number, Value* value) {
    builder_.write(add_array(leaf, Space::RWBuffer, role, number), value, path_to(leaf, element_));
  }

  void bind_memory(Global& global, uint32_t leaf) {
    slots_.push_back({&global, Role::Input, leaf});
    if (mapping_.mode == Mode::Primal || !mapping_.inputs[leaf].is_active) return;
    slots_.push_back({add_shadow(module_, global, mapping_.mode, mapping_.keeps_halves), Role::InputDerivative, leaf});
  }

  bool spans_batch(uint32_t axes) const { return axes == (uint64_t{1} << mapping_.rank) - 1; }

  /// Where this element's item lies, in an array that spans `axes` of the batch.
  Value* index_in(uint32_t axes) {
    if (spans_batch(axes)) return element_;
    Value* index = module_.u32(0);
    Value* stride = module_.u32(1);
    Value* rest = element_;
    for (uint32_t axis = 0; axes >> axis != 0; ++axis) {
      Value* size = axis_sizes_[axis];
      if (axes >> axis & 1) {
        Value* position = axis + 1 == mapping_.rank ? rest : builder_.apply(Op::Rem, {rest, size});
        index = builder_.add(index, builder_.mul(position, stride));
        stride = builder_.mul(stride, size);
      }
      rest = builder_.div(rest, size);
    }
    return index;
  }

  void read_inputs() {
    for (uint32_t number = 0; number < inputs_.size(); ++number) {
      const Leaf& leaf = inputs_[number];
      if (leaf.type->is_memory()) {
        buffers_.push_back(add_global(leaf.name, leaf.type->space, leaf.type->element));
        bind_memory(*buffers_.back(), number);
      } else {
        const InputUse& use = mapping_.inputs[number];
        operands_.push_back({number, index_in(use.axes)});
        Value* stored_at = use.repeated_axes ? index_in(use.axes & ~use.repeated_axes) : operands_.back().index;
        arguments_.push_back(read(leaf, Role::Input, number, stored_at));
      }
    }
  }

  /// The function from leaves to leaves. Differentiating this, not the user's, makes each leaf active on its own.
  Function& make_body() {
    Function& body = module_.add_function(function_.name + "_element", types_of(arguments_));
    body.location = function_.location;
    body.inlining = Inlining::Always;
    Builder builder(body.body(), function_.location);

    Values leaves;
    auto parameter = body.parameters().begin();
    auto buffer = buffers_.begin();
    for (const Leaf& leaf : inputs_) {
      leaves.push_back(leaf.type->is_memory() ? *buffer++ : *parameter++);
      leaves.back()->name = leaf.name;
    }

    Values arguments;
    ArrayRef<Value*> remaining = leaves;
    for (const Value* wanted : function_.parameters()) {
      Function* fallback = default_of(wanted);
      arguments.push_back(fallback ? builder.call(*fallback, {}).result()
                                   : assemble(builder, wanted->type(), remaining));
    }
    Values results;
    for (Value* result : builder.call(function_, arguments).results()) {
      llvm::append_range(results, take_apart(builder, result));
    }
    builder.yield(results);
    body.result_types = types_of(results);
    return body;
  }

  void write_outputs(const Values& results) {
    for (uint32_t leaf = 0; leaf < outputs_.size(); ++leaf) write(outputs_[leaf], Role::Output, leaf, results[leaf]);
  }

  /// The forward sweep of the backward call then writes them; see `DifferentiateOptions::results`.
  void write_outputs_inside(Function& body) {
    Instruction& yield = body.body().terminator();
    Builder inside = Builder::before(yield);
    Value* element = inside.value(Op::ElementIndex, module_.types.u32());
    for (uint32_t leaf = 0; leaf < outputs_.size(); ++leaf) {
      Global* results = add_array(outputs_[leaf], Space::RWBuffer, Role::Output, leaf);
      inside.write(results, yield.operand(leaf), path_to(outputs_[leaf], element));
    }
  }

  /// For each operand, its array of this role if `has_one` is set for it, else zero.
  Values read_directions(Role role, bool InputUse::*has_one) {
    Values directions;
    for (auto [leaf, index] : operands_) {
      directions.push_back(mapping_.inputs[leaf].*has_one ? read(inputs_[leaf], role, leaf, index)
                                                          : module_.zero(inputs_[leaf].type));
    }
    return directions;
  }

  /// Emits a derivative from the arguments and the tangents or cotangents, and returns what it gives.
  using FirstDerivative = llvm::function_ref<Values(Builder&, const Values&)>;

  /// What `first` gives for `seeds` or, in a kernel of second order, its rate of change.
  Values derive(const Values& seeds, FirstDerivative first) {
    Values operands = concat(arguments_, seeds);
    if (!mapping_.is_second_order) return first(builder_, operands);

    Function& inner = module_.add_function(function_.name + "_derivative", types_of(operands));
    inner.location = function_.location;
    Builder inside(inner.body(), function_.location);
    Values passed = inner.parameters();
    for (size_t at = arguments_.size(); at < passed.size(); ++at) {
      if (is_zero(operands[at])) passed[at] = operands[at];  // so that it stays symbolic
    }
    Values results = first(inside, passed);
    inside.yield(results);
    inner.result_types = types_of(results);

    llvm::append_range(operands, read_directions(Role::Variation, &InputUse::is_varied));
    for (const Value* seed : seeds) operands.push_back(module_.zero(seed->type()));
    Values duals = derivative_call(builder_, Op::ForwardCall, inner, operands, types_of(concat(results, results)));
    return ArrayRef<Value*>(duals).drop_front(results.size()).vec();
  }

  void add_forward_call() {
    Values tangents = read_directions(Role::InputDerivative, &InputUse::is_active);
    Function& body = make_body();
    TypeList types = body.result_types;
    llvm::append_range(types, body.result_types);
    Values results = derive(tangents, [&](Builder& builder, const Values& operands) {
      return derivative_call(builder, Op::ForwardCall, body, operands, types);
    });
    if (!mapping_.is_second_order) write_outputs(results);
    for (uint32_t leaf = 0; leaf < outputs_.size(); ++leaf) {
      if (!mapping_.active_outputs[leaf]) continue;
      write(outputs_[leaf], Role::OutputDerivative, leaf, results[outputs_.size() + leaf]);
    }
  }

  void add_backward_call() {
    Values cotangents;
    for (uint32_t leaf = 0; leaf < outputs_.size(); ++leaf) {
      cotangents.push_back(mapping_.active_outputs[leaf] ? read(outputs_[leaf], Role::OutputDerivative, leaf, element_)
                                                         : module_.zero(outputs_[leaf].type));
    }
    Function& body = make_body();
    if (mapping_.is_fused && !may_change_under_autodiff(module_)) write_outputs_inside(body);
    write_gradients(derive(cotangents, [&](Builder& builder, const Values& operands) {
      return active_gradients(builder, body, operands);
    }));
  }

  Values active_gradients(Builder& builder, Function& body, const Values& operands) {
    // A result that is left unused makes its argument inactive.
    TypeList types = types_of(arguments_);
    for (const Type*& type : types) type = mapping_.keeps_halves ? type : cotangent_type(module_.types, type);
    Values gradients = derivative_call(builder, Op::BackwardCall, body, operands, types);
    Values active;
    for (auto [operand, gradient] : llvm::zip(operands_, gradients)) {
      if (mapping_.inputs[operand.leaf].is_active) active.push_back(gradient);
    }
    return active;
  }

  /// Takes one for each active operand.
  void write_gradients(const Values& gradients) {
    Role role = mapping_.is_second_order ? Role::SecondDerivative : Role::InputDerivative;
    auto gradient = gradients.begin();
    for (auto [leaf, index] : operands_) {
      if (!mapping_.inputs[leaf].is_active) continue;
      Leaf stored = inputs_[leaf];
      stored.type = (*gradient)->type();
      if (spans_batch(mapping_.inputs[leaf].axes)) {
        write(stored, role, leaf, *gradient++);
      } else {
        builder_.accumulate(add_array(stored, Space::RWBuffer, role, leaf), *gradient++, path_to(stored, index));
      }
    }
  }

  Function& function_;
  Module& module_;
  const Mapping& mapping_;
  Function& kernel_;
  Builder builder_;

  std::vector<Leaf> inputs_;
  std::vector<Leaf> outputs_;
  std::vector<Slot> slots_;
  Value* element_ = nullptr;
  Values axis_sizes_;
  std::vector<Global*> buffers_;
  std::vector<Operand> operands_;
  Values arguments_;  ///< The value of each operand.
};

}  // namespace

std::vector<Slot> add_mapped_kernel(Function& function, const std::vector<std::string>& result_names,
                                    const Mapping& mapping) {
  for (const Global* global : function.module().globals()) {
    if (global->space() != Space::Group) continue;
    fail(global->location, "unsupported",
         fmt::format("'{}' uses groupshared memory, but a mapped function has no thread group", function.name),
         "call it from a compute entry point");
  }
  return KernelBuilder(function, mapping).build(result_names);
}

}  // namespace ombre
