#include "lower/place.h"

#include "base/diagnostics.h"
#include "ir/laid_out.h"
#include "lower/derivatives.h"
#include "lower/numeric.h"
#include "lower/type_map.h"

namespace ombre::lower {

using namespace ir;

Value* detach(Builder& builder, Value* value) {
  const Type* type = value->type()->innermost();
  if (isa<Constant>(value) || type->is_bool() || type->is_pointer() || defined_by(value, Op::Detach)) return value;
  return builder.value(Op::Detach, value->type(), {value});
}

Place Place::part(Value* index) const {
  Place result = *this;
  if (components.empty()) {
    result.path.push_back(index);
  } else if (const auto known = constant_integer(index); known && static_cast<size_t>(*known) < components.size()) {
    result.components = {components[*known]};
  } else {
    result.component_index = index;
  }
  return result;
}

Place Place::unwrapped(ir::Module& module) const {
  return ir::laid_out_field(whole_type()) ? part(module.i32(0)) : *this;
}

Place Place::swizzled(const std::vector<uint32_t>& chosen) const {
  Place result = *this;
  result.components = chosen;
  if (!components.empty()) {
    for (uint32_t& component : result.components) component = components[component];
  }
  return result;
}

namespace {

Value* pointer_to(Builder& builder, Value* pointer, ArrayRef<Value*> path) {
  for (Value* index : path) pointer = builder.element(pointer, index);
  return pointer;
}

Value* gather(Builder& builder, Value* whole, const std::vector<uint32_t>& components) {
  const Type* type = whole->type();
  if (type->is_primitive() && !isa<Constant>(whole) && components.size() <= 4) {
    return builder.swizzle(whole, std::vector<int64_t>(components.begin(), components.end()));
  }
  Values scalars;
  for (const uint32_t component : components) {
    scalars.push_back(builder.extract(whole, component_path(builder.module(), type, component)));
  }
  return builder.construct(builder.types().vector(type->innermost()->scalar, scalars.size()), scalars);
}

/// Among scalars, to the first one of what is at `path`.
Value* pointer_to(Builder& builder, const Place& place, const Values& path) {
  if (!place.scalars) return pointer_to(builder, place.root, path);
  const ScalarKind kind = packed_kind(type_at(place.scalars->type, path)->innermost()->scalar);
  return builder.element(builder.address(place.scalars->buffer(kind)), place.scalars->locate(builder, path));
}

Value* load_at(Builder& builder, const Place& place, const Values& path) {
  if (!place.scalars) return builder.load(pointer_to(builder, place, path));
  const Type* type = type_at(place.scalars->type, path);
  if (type->is_scalar()) return builder.convert(builder.load(pointer_to(builder, place, path)), type->scalar);
  const auto part = [&](Builder& at, Value* index) { return load_at(at, place, concat(path, {index})); };
  if (!type->is_struct()) return build_array(builder, type, part);
  Values fields;
  for (uint32_t i = 0; i < type->part_count(); ++i) fields.push_back(part(builder, builder.module().i32(i)));
  return builder.construct(type, fields);
}

void store_at(Builder& builder, const Place& place, const Values& path, Value* value) {
  const Type* type = value->type();
  if (!place.scalars) return builder.store(pointer_to(builder, place, path), value);
  if (type->is_scalar())
    return builder.store(pointer_to(builder, place, path), builder.convert(value, packed_kind(type->scalar)));
  const auto store_part = [&](Builder& at, Value* index, const Values& = {}) {
    store_at(at, place, concat(path, {index}), at.extract(value, {index}));
    return Values();
  };
  if (type->is_array()) {
    builder.repeat(builder.module().i32(type->length), {}, store_part);
    return;
  }
  for (uint32_t i = 0; i < type->part_count(); ++i) store_part(builder, builder.module().i32(i));
}

}  // namespace

Place Place::of_scalars(Builder& builder, Scalars scalars) {
  return {.root = builder.variable(builder.types().boolean()),
          .space = Space::RWBuffer,
          .scalars = std::make_shared<const Scalars>(std::move(scalars))};
}

bool Place::is_addressable() const {
  if (!root->type()->is_pointer() || !components.empty()) return false;
  return !scalars || (whole_type()->is_scalar() && !whole_type()->is_bool());
}

const Type* Place::whole_type() const { return type_at(scalars ? scalars->type : root->type()->element, path); }

Values Place::full_path(Module& module) const {
  return components.size() == 1 ? concat(path, component_path(module, whole_type(), components.front())) : path;
}

Value* Place::pointer(Builder& builder) const { return pointer_to(builder, *this, full_path(builder.module())); }

Value* Place::load(Builder& builder, const Type* type) const {
  Value* value = root->type()->is_pointer() ? load_at(builder, *this, path) : builder.extract(root, path);
  if (!components.empty()) value = gather(builder, value, components);
  if (component_index) value = builder.extract(value, {component_index});
  if (with_custom_sum) value = mark_custom_sum(builder, *with_custom_sum, value);
  if (is_detached) value = detach(builder, value);
  return adjust_carriers(builder, value, type);
}

void Place::store(Builder& builder, Value* value) const {
  ensure(root->type()->is_pointer(), "a store to something that is not a place");
  if (is_detached) value = detach(builder, value);
  const Type* type = whole_type();
  if (components.empty()) return store_at(builder, *this, path, adjust_carriers(builder, value, type));

  // One component at a time, since the others may belong to another invocation.
  Module& module = builder.module();
  for (size_t i = 0; i < components.size(); ++i) {
    const Values to_component = concat(path, component_path(module, type, components[i]));
    if (!component_index) {
      Value* scalar = components.size() == 1 ? value : builder.extract_at(value, i);
      store_at(builder, *this, to_component, scalar);
      continue;
    }
    Value* is_chosen = builder.apply(Op::Eq, {component_index, module.integer(component_index->type(), i)});
    Instruction& choice = builder.branch(is_chosen);
    Builder chosen(choice.region(0), builder.location);
    store_at(chosen, *this, to_component, value);
    chosen.yield();
    Builder(choice.region(1), builder.location).yield();
  }
}

}  // namespace ombre::lower
