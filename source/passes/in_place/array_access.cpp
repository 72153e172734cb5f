#include "passes/in_place/array_access.h"

namespace ombre::in_place {

using namespace ir;

namespace {

constexpr uint32_t max_unrolled_length = 4;

const Type* type_of(const Address& place) { return type_at(place.root->type()->element, place.path); }

}  // namespace

void for_each_index(Builder& builder, const Address& place, llvm::function_ref<void(Builder&, Value*)> body) {
  const Type* type = type_of(place);
  Module& module = builder.module();
  if (type->is_array() && type->length <= max_unrolled_length && type->element->is_primitive()) {
    for (uint32_t index = 0; index < type->length; ++index) body(builder, module.i32(index));
    return;
  }
  Value* count = module.i32(type->length);
  if (type->is_unsized()) {
    count = builder.convert(builder.value(Op::Length, module.types.u32(), {place.root}), ScalarKind::I32);
  }
  builder.repeat(count, {}, [&](Builder& inside, Value* index, const Values&) {
    body(inside, index);
    return Values();
  });
}

void transfer_elements(Builder& builder, Op op, const Address& to, const Address& from) {
  if (type_of(from)->is_primitive()) {
    builder.create(op, concat({to.root, builder.read(from.root, from.path)}, to.path));
    return;
  }
  for_each_index(builder, from,
                 [&](Builder& inside, Value* index) { transfer_elements(inside, op, to + index, from + index); });
}

Global* ConstantTables::operator[](Constant* array) {
  Global*& table = tables_[array];
  if (!table) {
    table = module_.add_global("table", Space::Table, array->type());
    table->initializer = array;
  }
  return table;
}

}  // namespace ombre::in_place
