#include "lower/intrinsics.h"

#include <fmt/core.h>

#include <map>

#include "base/diagnostics.h"
#include "lower/numeric.h"
#include "lower/reinterpret.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

class Intrinsic {
 public:
  Intrinsic(Context& context, ir::Builder& builder, const typed::Function& source, ir::ArrayRef<Place> arguments,
            const std::string& text)
      : types_(context.types),
        builder_(builder),
        source_(source),
        arguments_(arguments),
        text_(text),
        result_(types_.stored(*source.result)) {}

  Place lower() {
    static const std::map<std::string_view, Place (Intrinsic::*)()> special_forms = {
        {"buffer_element", &Intrinsic::buffer_element},
        {"first_element", &Intrinsic::first_element},
        {"group_size", &Intrinsic::group_size},
        {"all", &Intrinsic::all},
        {"select", &Intrinsic::select},
        {"bit_cast", &Intrinsic::same_bytes},
        {"reinterpret", &Intrinsic::same_bytes},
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
    if (op == Op::Sum) return builder_.sum(operands[0]);
    if (ir::has(op, ir::Derivative)) return drop_derivative(builder_, op, operands[0]);
    if (ir::is_elementwise(op) || result_->is_matrix) return apply_elementwise(builder_, op, result_, operands);
    if (returns_value(source_)) return builder_.value(op, result_, operands);
    builder_.create(op, operands);
    return nothing();
  }

  /// The first argument, or the one field of an `Atomic<T>`.
  Place atomic_target() {
    const bool is_wrapped = source_.parameters[0]->type->kind == typed::TypeKind::Struct;
    const Place target = is_wrapped ? arguments_[0].part(builder_.module().i32(0)) : arguments_[0];
    const bool is_shared = target.space && ir::is_writable(*target.space) && target.space != ir::Space::Private;
    if (!is_shared || target.component_index) {
      fail(builder_.location, "not-shared",
           "an atomic operation needs an element of a buffer or a groupshared variable");
    }
    return target;
  }

  Value* atomic(Op op, const Values& operands) {
    Value* pointer = atomic_target().pointer(builder_);
    const ir::Type* type = operands.back()->type();
    if (!type->is_scalar()) fail(builder_.location, "unsupported", "an atomic operation works only on a scalar");
    Value* old = builder_.value(op, type, ir::concat({pointer}, operands));
    if (source_.parameters.back()->direction == typed::Direction::Out) arguments_.back().store(builder_, old);
    return returns_value(source_) ? old : nothing();
  }

  Place atomic_sub() { return Place::of_value(atomic(Op::AtomicAdd, {builder_.neg(argument(1))})); }

  Place atomic_step() {
    const ir::Type* type = types_.stored(*source_.parameters[0]->type)->part(0);
    Value* step = builder_.module().integer(type, source_.intrinsic == "atomic_increment" ? 1 : -1);
    return Place::of_value(atomic(Op::AtomicAdd, {step}));
  }

  Place buffer_element() {
    Value* index = argument(1);
    return Place::of_memory(builder_, argument(0)).part(index);
  }

  Place first_element() {
    Value* value = argument(0);
    return Place::of_value(builder_.extract(value, component_path(builder_.module(), value->type(), 0)));
  }

  Place group_size() {
    Values sizes;
    for (uint32_t size : builder_.module().entry.group_size) sizes.push_back(builder_.module().i32(size));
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
    return Place::of_value(reinterpret(builder_, value, result_, source_.intrinsic == "bit_cast"));
  }

  Place print() {
    Values scalars;
    for (size_t i = 1; i < arguments_.size(); ++i) append_scalars(builder_, stored_argument(i), scalars);
    builder_.create(Op::Print, scalars, {}, {.text = text_});
    return Place::of_value(nothing());
  }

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
