#include "check/numeric.h"

#include <climits>

#include "check/conformance.h"

namespace ombre::check {
namespace {

bool is_single(const Type* type) {
  return type->is(TypeKind::Vector) && type->length()->is(TypeKind::Integer) && type->length()->value == 1;
}

const Type* common_shape(Checker& c, const Arguments& types) {
  const Type* shape = types.front();
  for (const Type* type : types) {
    if (is_scalar(c, type) || has_same_shape(c, shape, type)) continue;
    if (is_scalar(c, shape) || is_single(shape)) {
      shape = type;
    } else if (!is_single(type)) {
      return nullptr;
    }
  }
  return shape;
}

}  // namespace

const Type* element_type(Checker& c, const Type* type) {
  switch (type->kind) {
    case TypeKind::Scalar:
    case TypeKind::Element: return type;
    case TypeKind::Vector:
    case TypeKind::Matrix: return type->element();
    case TypeKind::Like: return type->arguments[1];
    default:
      if (!type->is_abstract() || type->is_pack() || !conforms(c, type, "__Elements")) return nullptr;
      return conforms(c, type, "__BuiltinType") ? type : c.types.get({TypeKind::Element, {type}});
  }
}

const Type* with_element(Checker& c, const Type* shape, const Type* element) {
  if (shape->is_vector_or_matrix()) {
    Arguments parts = shape->arguments;
    parts[0] = element;
    return c.types.get({shape->kind, parts});
  }
  if (shape->is(TypeKind::Like)) shape = shape->element();
  const Type* current = element_type(c, shape);
  if (current == element) return shape;
  return current == shape || !shape->is_abstract() ? element : c.types.get({TypeKind::Like, {shape, element}});
}

bool is_scalar(Checker& c, const Type* type) { return element_type(c, type) == type; }

bool has_same_shape(Checker& c, const Type* a, const Type* b) {
  return with_element(c, a, c.types.boolean()) == with_element(c, b, c.types.boolean());
}

std::optional<int64_t> scalar_count(Checker& c, const Type* type) {
  if (!type->is_vector_or_matrix()) return is_scalar(c, type) ? std::optional<int64_t>(1) : std::nullopt;
  int64_t count = 1;
  for (const Type* size : ArrayRef(type->arguments).drop_front()) {
    if (!size->is(TypeKind::Integer)) return std::nullopt;
    count *= size->value;
  }
  return count;
}

int scalar_conversion_cost(ScalarKind from, ScalarKind to) {
  if (from == to) return 0;
  bool widens = byte_size(to) > byte_size(from);
  // Of two wider types, the narrower one wins.
  int width = static_cast<int>(byte_size(to) / 2);
  if (to == ScalarKind::Bool) return cost::lossy;
  if (is_float(from)) return is_float(to) && widens ? cost::promotion + width : cost::lossy - (is_float(to) ? 1 : 0);
  if (is_float(to)) return to == ScalarKind::F32 ? cost::integer_to_float : to == ScalarKind::F64 ? 420 : 500;
  if (from == ScalarKind::Bool) return to == ScalarKind::I32 ? 120 : 260;
  if (byte_size(to) < byte_size(from)) return 450;
  if (is_signed(from) == is_signed(to)) return cost::promotion + width;
  return (is_unsigned(to) ? 250 : widens ? 200 : 300) + width;
}

const Type* common_numeric_type(Checker& c, const Arguments& types, llvm::function_ref<bool(const Type*)> allows) {
  const Type* generic_element = nullptr;
  std::vector<ScalarKind> kinds;
  for (const Type* type : types) {
    const Type* element = element_type(c, type);
    if (!element) return nullptr;
    if (element->is(TypeKind::Scalar)) {
      kinds.push_back(element->scalar);
    } else if (std::exchange(generic_element, generic_element ? generic_element : element) &&
               generic_element != element) {
      return nullptr;
    }
  }
  const Type* shape = common_shape(c, types);
  if (!shape) return nullptr;
  if (generic_element) return !allows || allows(generic_element) ? with_element(c, shape, generic_element) : nullptr;

  const Type* best = nullptr;
  int best_cost = INT_MAX;
  auto consider = [&](ScalarKind candidate) {
    int total = 0;
    for (ScalarKind kind : kinds) total += scalar_conversion_cost(kind, candidate);
    if (total >= best_cost || (allows && !allows(c.types.scalar(candidate)))) return;
    best = c.types.scalar(candidate);
    best_cost = total;
  };
  for (ScalarKind kind : kinds) consider(kind);
  if (!best) {
    for (int kind = 0; kind <= static_cast<int>(ScalarKind::F64); ++kind) consider(static_cast<ScalarKind>(kind));
  }
  return best ? with_element(c, shape, best) : nullptr;
}

}  // namespace ombre::check
