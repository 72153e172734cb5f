#include "ir/cotangent_type.h"

namespace ombre::ir {

const Type* cotangent_type(Types& types, const Type* type) {
  if (type->is_primitive())
    return type->scalar == ScalarKind::F16 ? types.vector(ScalarKind::F32, type->width()) : type;
  if (type->is_struct()) {
    std::vector<Field> fields = type->fields;
    for (Field& field : fields) field.type = cotangent_type(types, field.type);
    return types.structure(type->name, std::move(fields));
  }
  if (!type->is_array_or_tape()) return type;
  const Type* element = cotangent_type(types, type->element);
  if (type->is_matrix) return types.matrix(element->scalar, type->length, element->width());
  return type->is_array() ? types.array(element, type->length) : types.unsized(element);
}

Value* convert_elements(Builder& builder, Value* value, const Type* to) {
  Module& module = builder.module();
  if (value->type() == to) return value;
  if (is_zero(value)) return module.zero(to);
  if (to->is_primitive()) return builder.convert(value, to->scalar);
  auto convert_one = [&](Builder& inside, Value* index, const Values& converted) -> Values {
    return {
        inside.insert(converted[0], convert_elements(inside, inside.extract(value, {index}), to->element), {index})};
  };
  return builder.repeat(module.i32(to->length), {module.zero(to)}, convert_one)[0];
}

}  // namespace ombre::ir
