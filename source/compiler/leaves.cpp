#include "compiler/leaves.h"

#include "base/diagnostics.h"

namespace ombre {

using namespace ir;

void collect_leaves(Types& types, const Type* type, const std::string& name, Location location,
                    std::vector<Leaf>& leaves) {
  if (type->is_struct()) {
    for (const Field& field : type->fields)
      collect_leaves(types, field.type, name + "_" + field.name, location, leaves);
    return;
  }
  const Type* innermost = type->innermost();
  if (type->is_unsized() || innermost->is_pointer() || (type->is_array() && innermost->is_memory())) {
    fail(location, "unsupported", "the host cannot pass a pointer, an array of buffers or an array of unknown length",
         "pass each buffer as a parameter of its own");
  }
  if (!innermost->is_struct()) {
    leaves.push_back({name, type});
    return;
  }
  size_t first = leaves.size();
  collect_leaves(types, type->element, name, location, leaves);
  for (Leaf& leaf : llvm::drop_begin(leaves, first)) {
    leaf.type = leaf_types(types, types.array(leaf.type, type->length), location).front();
  }
}

TypeList leaf_types(Types& types, const Type* type, Location location) {
  std::vector<Leaf> leaves;
  collect_leaves(types, type, "", location, leaves);
  TypeList result;
  for (const Leaf& leaf : leaves) result.push_back(leaf.type);
  return result;
}

Value* assemble(Builder& builder, const Type* type, ArrayRef<Value*>& leaves) {
  if (type->is_struct()) {
    Values fields;
    for (const Field& field : type->fields) fields.push_back(assemble(builder, field.type, leaves));
    return builder.construct(type, fields);
  }
  ArrayRef<Value*> own = leaves.take_front(leaf_types(builder.types(), type, builder.location).size());
  leaves = leaves.drop_front(own.size());
  if (!type->innermost()->is_struct()) return own.front();

  Module& module = builder.module();
  auto set_element = [&](Builder& inside, Value* index, const Values& array) {
    Values parts;
    for (Value* leaf : own) parts.push_back(inside.extract(leaf, {index}));
    ArrayRef<Value*> remaining = parts;
    return Values{inside.insert(array.front(), assemble(inside, type->element, remaining), {index})};
  };
  return builder.repeat(module.i32(type->length), {module.zero(type)}, set_element).front();
}

Values take_apart(Builder& builder, Value* value) {
  const Type* type = value->type();
  if (!type->innermost()->is_struct()) return {value};
  Values leaves;
  if (type->is_struct()) {
    for (size_t field = 0; field < type->fields.size(); ++field) {
      llvm::append_range(leaves, take_apart(builder, builder.extract_at(value, field)));
    }
    return leaves;
  }
  Module& module = builder.module();
  for (const Type* leaf : leaf_types(module.types, type, builder.location)) leaves.push_back(module.zero(leaf));
  return builder.repeat(module.i32(type->length), leaves, [&](Builder& inside, Value* index, const Values& arrays) {
    Values parts = take_apart(inside, inside.extract(value, {index}));
    for (size_t leaf = 0; leaf < parts.size(); ++leaf) parts[leaf] = inside.insert(arrays[leaf], parts[leaf], {index});
    return parts;
  });
}

}  // namespace ombre
