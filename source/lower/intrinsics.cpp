#include "lower/intrinsics.h"

#include <fmt/core.h>

#include <map>

#include "base/diagnostics.h"
#include "lower/checks.h"
#include "lower/foreign.h"
#include "lower/numeric.h"
#include "lower/reinterpret.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

bool holds_string(const typed::Type& type) {
  if (type.kind == typed::TypeKind::Array) return holds_string(*type.element);
  return type.kind == typed::TypeKind::String ||
         llvm::any_of(type.fields, [](const typed::Field& field) { return holds_string(*field.type); });
}

class Intrinsic {
 public:
  Intrinsic(Context& context, ir::Builder& builder, const typed::Function& source, ir::ArrayRef<Place> arguments,
            const std::string& text)
      : context_(context),
        types_(context.types),
        builder_(builder),
        source_(source),
        arguments_(arguments),
        text_(text),
        result_(types_.stored(*source.result)) {}

  Place lower() {
    static const std::map<std::string_view, Place (Intrinsic::*)()> special_forms = {
        {"buffer_element", &Intrinsic::element},
        {"pointer_element", &Intrinsic::element},
        {"tensor_element", &Intrinsic::tensor_element},
        {"tensor_units", &Intrinsic::tensor_units},
        {"tensor_axis", &Intrinsic::tensor_axis},
        {"tensor_may_be_accessed", &Intrinsic::tensor_may_be_accessed},
        {"aligned", &Intrinsic::aligned},
        {"length", &Intrinsic::length},
        {"address_of", &Intrinsic::address_of},
        {"pointer_cast", &Intrinsic::pointer_cast},
        {"pointer_is_set", &Intrinsic::pointer_is_set},
        {"cuda_thread_id", &Intrinsic::cuda_thread_id},
        {"cuda_block_id", &Intrinsic::cuda_block_id},
        {"cuda_block_size", &Intrinsic::group_size},
        {"is_target_case", &Intrinsic::is_target_case},
        {"foreign_declaration", &Intrinsic::foreign_declaration},
        {"host_command", &Intrinsic::host_command},
        {"first_element", &Intrinsic::first_element},
        {"group_size", &Intrinsic::group_size},
        {"all", &Intrinsic::all},
        {"select", &Intrinsic::select},
        {"bit_cast", &Intrinsic::same_bytes},
        {"reinterpret", &Intrinsic::same_bytes},
        {"has_gaps", &Intrinsic::gaps},
        {"used_bytes", &Intrinsic::bytes_in_use},
        {"print", &Intrinsic::print},
        {"atomic_sub", &Intrinsic::atomic_sub},
        {"atomic_increment", &Intrinsic::atomic_step},
        {"atomic_decrement", &Intrinsic::atomic_step}};
    if (const auto found = special_forms.find(source_.intrinsic); found != special_forms.end()) {
      return (this->*found->second)();
    }
    const std::optional<Op> op = ir::find_op(source_.intrinsic);
    if (!op) fail(source_.location, "unsupported", fmt::format("there is no intrinsic '{}'", source_.intrinsic));
    return Place::of_value(apply(*op));
  }

 private:
  Value* argument(size_t index) {
    return arguments_[index].load(builder_, types_.value(*source_.parameters[index]->type));
  }
  Value* stored_argument(size_t index) {
    return arguments_[index].load(builder_, types_.stored(*source_.parameters[index]->type));
  }
  const typed::Type& type_of(size_t index) const { return *source_.parameters[index]->type; }
  Value* nothing() { return builder_.module().zero(result_); }

  Values arguments(size_t first, size_t end) {
    Values values;
    for (size_t i = first; i < end; ++i) values.push_back(argument(i));
    return values;
  }

  Value* apply(Op op) {
    const ir::OpInfo& info = ir::info(op);
    if (info.rule == ir::TypeRule::Atomic || info.rule == ir::TypeRule::AtomicCompare) {
      return atomic(op, arguments(1, info.min_operands));
    }
    const Values operands = arguments(0, arguments_.size());
    if (info.rule == ir::TypeRule::Texture && !operands[0]->type()->element->is_primitive()) {
      fail(context_.user_location, "invalid-type", "a texel must be a scalar or a vector");
    }
    if (op == Op::Sum) return builder_.sum(operands[0]);
    if (op == Op::Detach) return detach(builder_, operands[0]);
    if (ir::is_elementwise(op) || result_->is_matrix) return apply_elementwise(builder_, op, result_, operands);
    if (returns_value(source_)) return builder_.value(op, result_, operands);
    builder_.create(op, operands);
    return nothing();
  }

  /// The first argument, or the one field of an `Atomic<T>`.
  Place atomic_target() {
    const bool is_wrapped = type_of(0).kind == typed::TypeKind::Struct;
    const Place target = is_wrapped ? arguments_[0].part(builder_.module().i32(0)) : arguments_[0];
    const bool is_shared = target.space && ir::is_writable(*target.space) && target.space != ir::Space::Private;
    if (!is_shared || target.component_index) {
      fail(builder_.location, "not-shared",
           "an atomic operation needs an element of a buffer or a groupshared variable");
    }
    return target;
  }

  /// A vector is added to a tensor one component at a time.
  Value* atomic_at(const Place& target, Op op, const Values& operands) {
    const ir::Type* type = operands.back()->type();
    if (type->is_vector() && op == Op::AtomicAdd && target.scalars) {
      return build_array(builder_, type, [&](ir::Builder&, Value* index) {
        return atomic_at(target.part(index), op, {builder_.extract(operands[0], {index})});
      });
    }
    const bool is_bitwise = op == Op::AtomicAnd || op == Op::AtomicOr || op == Op::AtomicXor;
    if (!type->is_scalar() || type->is_bool() || (is_bitwise && type->is_float()))
      fail(context_.user_location, "unsupported",
           fmt::format("this atomic operation does not work on a '{}'", type_of(0).name));
    return builder_.value(op, type, ir::concat({target.pointer(builder_)}, operands));
  }

  Value* atomic(Op op, const Values& operands) {
    Value* old = atomic_at(atomic_target(), op, operands);
    if (source_.parameters.back()->direction == typed::Direction::Out) arguments_.back().store(builder_, old);
    return returns_value(source_) ? old : nothing();
  }

  Place atomic_sub() { return Place::of_value(atomic(Op::AtomicAdd, {builder_.neg(argument(1))})); }

  Place atomic_step() {
    const ir::Type* type = types_.stored(*source_.parameters[0]->type)->part(0);
    Value* step = builder_.module().integer(type, source_.intrinsic == "atomic_increment" ? 1 : -1);
    return Place::of_value(atomic(Op::AtomicAdd, {step}));
  }

  Place element() {
    Value* index = argument(1);
    return context_.pointers.element(builder_, type_of(0), argument(0), index);
  }

  Place tensor_element() {
    Values indices;
    for (size_t i = 1; i < arguments_.size(); ++i) append_scalars(builder_, argument(i), indices);
    return context_.pointers.tensor_element(builder_, type_of(0), argument(0), indices);
  }

  Place tensor_units() {
    ir::Module& module = builder_.module();
    const uint32_t width = types_.stored(*type_of(0).element)->width();
    return Place::of_value(
        module.aggregate(result_, {module.u32(width), module.u32(context_.pointers.stride_unit(type_of(0)))}));
  }

  Place tensor_axis() {
    const Values operands = arguments(0, 3);
    return Place::of_value(check_tensor_axis(builder_, operands[0], operands[1], operands[2]));
  }

  Place tensor_may_be_accessed() {
    return builder_.module().has_checks ? pointer_is_set() : Place::of_value(builder_.module().boolean(true));
  }

  Place aligned() {
    const Values operands = arguments(0, 2);
    return Place::of_value(check_alignment(builder_, operands[0], operands[1]));
  }

  Place length() {
    Value* buffer = argument(0);
    if (!buffer->type()->is_struct()) return Place::of_value(builder_.value(Op::Length, result_, {buffer}));
    return Place::of_value(builder_.convert(builder_.extract_at(buffer, 1), ScalarKind::U32));
  }

  Place address_of() { return Place::of_value(context_.pointers.address_of(builder_, arguments_[0], *source_.result)); }
  Place pointer_cast() {
    if (source_.result->intrinsic == "tensor_data") require_host();
    return Place::of_value(context_.pointers.cast(argument(0), result_));
  }

  Place pointer_is_set() { return Place::of_value(context_.pointers.is_set(builder_, argument(0))); }

  /// A native host chooses the size of a block after the code is compiled, so nothing may be assumed of these three.
  Value* cuda_variable(std::string_view name) {
    Values components;
    for (const char axis : {'x', 'y', 'z'}) {
      const ir::Attributes text{.text = fmt::format("{}.{}", name, axis)};
      components.push_back(builder_.create(Op::ForeignValue, {}, {builder_.types().u32()}, text).result());
    }
    return builder_.construct(builder_.types().vector(ScalarKind::U32, 3), components);
  }

  bool is_native() const { return types_.addressing == Addressing::Native; }
  Place cuda_thread_id() {
    return Place::of_value(is_native() ? cuda_variable("threadIdx") : apply(Op::GroupThreadId));
  }
  Place cuda_block_id() { return Place::of_value(is_native() ? cuda_variable("blockIdx") : apply(Op::GroupId)); }

  Place is_target_case() {
    const size_t chosen = choose_target_case(builder_.module(), text_, builder_.location);
    return Place::of_value(
        builder_.module().boolean(ir::constant_integer(argument(1)) == static_cast<int64_t>(chosen)));
  }

  Place foreign_declaration() {
    add_foreign_declaration(context_, text_, builder_.location);
    return Place::of_value(nothing());
  }

  void require_host() const {
    if (context_.commands) return;
    fail(context_.user_location, "host-only", "only a [TorchEntryPoint] function can make a tensor or start a kernel");
  }

  Place host_command() {
    require_host();
    HostCommand command{.what = text_};
    Values operands;
    for (size_t i = 1; i < arguments_.size(); ++i) {
      command.operands.push_back(&type_of(i));
      operands.push_back(stored_argument(i));
    }
    context_.commands->add(builder_, std::move(command), operands);
    return Place::of_value(nothing());
  }

  Place first_element() {
    Value* value = argument(0);
    return Place::of_value(builder_.extract(value, component_path(builder_.module(), value->type(), 0)));
  }

  Place group_size() {
    if (is_native()) return Place::of_value(builder_.convert(cuda_variable("blockDim"), result_->scalar));
    Values sizes;
    for (uint32_t size : builder_.module().entry.group_size)
      sizes.push_back(builder_.module().integer(result_->element, size));
    return Place::of_value(builder_.construct(result_, sizes));
  }

  Place all() {
    Values scalars;
    append_scalars(builder_, argument(0), scalars);
    Value* result = scalars[0];
    for (Value* scalar : llvm::drop_begin(scalars))
      result = apply_elementwise(builder_, Op::And, result_, {result, scalar});
    return Place::of_value(result);
  }

  Place select() {
    const Values operands = arguments(0, 3);
    if (operands[0]->type()->is_scalar())
      return Place::of_value(builder_.select(operands[0], operands[1], operands[2]));
    return Place::of_value(apply_elementwise(builder_, Op::Select, result_, operands));
  }

  Place same_bytes() {
    Value* value = stored_argument(0);
    if (holds_string(type_of(0)) || holds_string(*source_.result)) {
      fail(builder_.location, "no-bytes", "a string cannot be treated as raw bytes");
    }
    const ByteCast cast = {source_.intrinsic == "bit_cast", matrix_layout_of(source_.parameters[0]->annotations),
                           matrix_layout_of(source_.annotations)};
    return Place::of_value(reinterpret(builder_, value, result_, cast));
  }

  Place gaps() { return Place::of_value(builder_.module().boolean(has_gaps(types_.stored(type_of(0))))); }
  Place bytes_in_use() { return Place::of_value(used_bytes(builder_.module(), types_.stored(type_of(0)), result_)); }

  Place print() {
    Values scalars;
    for (size_t i = 1; i < arguments_.size(); ++i) append_scalars(builder_, stored_argument(i), scalars);
    builder_.create(Op::Print, scalars, {}, {.text = text_});
    return Place::of_value(nothing());
  }

  Context& context_;
  TypeMap& types_;
  ir::Builder& builder_;
  const typed::Function& source_;
  ir::ArrayRef<Place> arguments_;
  const std::string& text_;
  const ir::Type* result_;
};

}  // namespace

Place lower_intrinsic(Context& context, ir::Builder& builder, const typed::Function& intrinsic,
                      ir::ArrayRef<Place> arguments, const std::string& text) {
  return Intrinsic(context, builder, intrinsic, arguments, text).lower();
}

}  // namespace ombre::lower
