#include "lower/numeric.h"

#include "ir/evaluate.h"

namespace ombre::lower {

using namespace ir;

namespace {

/// At run time a shift's count wraps, but Slang shifts a constant by all of it.
Scalar fold(Op op, ScalarKind result, ArrayRef<Scalar> operands) {
  const int64_t width = 8 * byte_size(result);
  if ((op != Op::Shl && op != Op::Shr) || operands[1].integer < width) return evaluate(op, result, operands);
  const Scalar all_but_one = evaluate(op, result, {operands[0], make_integer(result, width - 1)});
  return evaluate(op, result, {all_but_one, make_integer(result, 1)});
}

}  // namespace

Value* apply_elementwise(Builder& builder, Op op, const Type* result, ArrayRef<Value*> operands) {
  const bool are_constant =
      is_elementwise(op) && llvm::all_of(operands, [](const Value* operand) { return isa<Constant>(operand); });
  if (result->is_array() || (are_constant && result->is_vector())) {
    Values parts;
    for (uint32_t i = 0; i < result->length; ++i) {
      Values operand_parts;
      for (Value* operand : operands) {
        operand_parts.push_back(operand->type()->is_scalar() ? operand : builder.extract_at(operand, i));
      }
      parts.push_back(apply_elementwise(builder, op, result->element, operand_parts));
    }
    return builder.construct(result, parts);
  }
  if (!are_constant) return builder.value(op, result, operands);
  std::vector<Scalar> scalars;
  for (const Value* operand : operands) scalars.push_back(to_scalar(*cast<Constant>(operand)));
  return to_constant(builder.module(), fold(op, result->scalar, scalars));
}

Value* convert(Builder& builder, Value* value, const Type* to) {
  return value->type() == to ? value : apply_elementwise(builder, Op::Convert, to, {value});
}

Value* broadcast(Builder& builder, const Type* type, Value* scalar) {
  if (!type->is_array()) return builder.splat(type, scalar);
  return builder.construct(type, Values(type->length, builder.splat(type->element, scalar)));
}

ScalarKind unsigned_kind(uint32_t size) {
  return size == 1 ? ScalarKind::U8 : size == 2 ? ScalarKind::U16 : size == 4 ? ScalarKind::U32 : ScalarKind::U64;
}

void append_scalars(Builder& builder, Value* value, Values& scalars) {
  if (value->type()->is_scalar()) return scalars.push_back(value);
  for (uint32_t i = 0; i < value->type()->part_count(); ++i)
    append_scalars(builder, builder.extract_at(value, i), scalars);
}

Value* take_scalars(Builder& builder, const Type* type, ArrayRef<Value*>& scalars) {
  if (type->is_scalar()) {
    Value* first = scalars.front();
    scalars = scalars.drop_front();
    return first;
  }
  Values parts;
  for (uint32_t i = 0; i < type->part_count(); ++i) parts.push_back(take_scalars(builder, type->part(i), scalars));
  return builder.construct(type, parts);
}

Values component_path(Module& module, const Type* type, uint32_t component) {
  if (type->is_scalar()) return {};
  if (type->is_vector()) return {module.i32(component)};
  const uint32_t columns = type->element->width();
  return concat({module.i32(component / columns)}, component_path(module, type->element, component % columns));
}

}  // namespace ombre::lower
