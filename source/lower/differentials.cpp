#include "lower/differentials.h"

#include "base/diagnostics.h"

namespace ombre::lower {
namespace {

using ir::Value;
using ir::Values;
using typed::TypeKind;

const typed::Type& innermost(const typed::Type& type) {
  return type.kind == TypeKind::Array ? innermost(*type.element) : type;
}

/// Only structs take the `Differential` that an extension gives them.
const typed::Type& required_differential(const typed::Type& type, Location location) {
  if (type.differential) return *type.differential;
  fail(location, "unsupported",
       "ombre does not support an extension that makes an enum or a built-in type differentiable",
       "wrap the type in a struct");
}

/// The field of a pointer type's `Differential` that goes with `field`, if that is a pointer too.
std::optional<size_t> pointer_counterpart(const typed::Type& type, const typed::Field& field) {
  const typed::Type* wanted = field.type->differential;
  if (!innermost(*field.type).is_differentiable_pointer || !wanted) return std::nullopt;
  const std::vector<typed::Field>& fields = type.differential->fields;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].type == wanted && (field.derivative ? i == *field.derivative : fields[i].name == field.name))
      return i;
  }
  return std::nullopt;
}

}  // namespace

Value* Differentials::map_array(const ir::Type* result, ElementMaker element) {
  if (!result->is_array()) return builder_.module().zero(result);
  return build_array(builder_, result, [&](ir::Builder& builder, Value* index) {
    Differentials inside(builder, types_);
    return element(inside, index);
  });
}

Values Differentials::parts(Value* aggregate) {
  Values all;
  for (uint32_t i = 0; i < aggregate->type()->part_count(); ++i) all.push_back(part_at(aggregate, i));
  return all;
}

/// What the carrier of `value` holds, or a zero `Differential` if there is none.
Value* Differentials::carried(const typed::Type& type, Value* value) {
  const ir::Type* differential = types_.value(required_differential(type, builder_.location));
  if (!types_.has_carrier(type)) return builder_.module().zero(differential);
  return adjust_carriers(builder_, part_at(value, type.fields.size()), differential);
}

Value* Differentials::to_tangent(const typed::Type& type, Value* differential) {
  const ir::Type* result = types_.value(type);
  if (innermost(type).is_numeric() && differential->type() == result) return differential;
  if (type.kind == TypeKind::Array) {
    return map_array(result, [&](Differentials& inside, Value* index) {
      return inside.to_tangent(*type.element, inside.part(differential, index));
    });
  }
  if (type.kind != TypeKind::Struct || type.is_differentiable_pointer) return builder_.module().zero(result);

  Values fields = parts(builder_.module().zero(result));
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const typed::Field& field = type.fields[i];
    if (field.derivative && !field.is_tag)
      fields[i] = to_tangent(*field.type, part_at(differential, *field.derivative));
  }
  if (types_.has_carrier(type)) fields.back() = adjust_carriers(builder_, differential, fields.back()->type());
  return builder_.construct(result, fields);
}

Value* Differentials::to_differential(const typed::Type& type, Value* tangent, Value* primal) {
  const ir::Type* result = types_.value(required_differential(type, builder_.location));
  if (innermost(type).is_numeric()) {
    return tangent->type() == result && types_.may_hold_derivative(type) ? tangent : builder_.module().zero(result);
  }
  if (type.kind == TypeKind::Array) {
    return map_array(result, [&](Differentials& inside, Value* index) {
      return inside.to_differential(*type.element, inside.part(tangent, index), inside.part(primal, index));
    });
  }
  if (type.kind != TypeKind::Struct || type.is_differentiable_pointer) return builder_.module().zero(result);
  if (type.differential->kind != TypeKind::Struct) return carried(type, tangent);

  Values fields = parts(carried(type, tangent));
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const typed::Field& field = type.fields[i];
    if (!field.derivative) continue;
    Value* primal_field = types_.holds_tags(type) ? part_at(primal, i) : nullptr;
    fields[*field.derivative] =
        field.is_tag ? primal_field : to_differential(*field.type, part_at(tangent, i), primal_field);
  }
  return builder_.construct(result, fields);
}

Value* Differentials::join_pointers(const typed::Type& type, Value* primal, Value* differential) {
  if (type.kind == TypeKind::Array) {
    return map_array(primal->type(), [&](Differentials& inside, Value* index) {
      return inside.join_pointers(*type.element, inside.part(primal, index), inside.part(differential, index));
    });
  }
  if (!types_.has_carrier(type)) return primal;
  Values fields = parts(primal);
  for (size_t i = 0; i < type.fields.size(); ++i) {
    if (const auto counterpart = pointer_counterpart(type, type.fields[i])) {
      fields[i] = join_pointers(*type.fields[i].type, fields[i], part_at(differential, *counterpart));
    }
  }
  fields.back() = adjust_carriers(builder_, differential, fields.back()->type());
  return builder_.construct(primal->type(), fields);
}

Value* Differentials::differential_pointer(const typed::Type& type, Value* joined) {
  if (type.kind == TypeKind::Array) {
    return map_array(types_.value(required_differential(type, builder_.location)),
                     [&](Differentials& inside, Value* index) {
                       return inside.differential_pointer(*type.element, inside.part(joined, index));
                     });
  }
  Value* result = carried(type, joined);
  for (size_t i = 0; i < type.fields.size(); ++i) {
    if (const auto counterpart = pointer_counterpart(type, type.fields[i])) {
      Value* pointer = differential_pointer(*type.fields[i].type, part_at(joined, i));
      result = builder_.insert(result, pointer, {builder_.module().i32(*counterpart)});
    }
  }
  return result;
}

}  // namespace ombre::lower
