#include "check/swizzles.h"

#include <charconv>

#include "check/conversion.h"
#include "check/numeric.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using Components = std::vector<uint32_t>;

bool is_below(uint32_t index, const Type* size) { return !size->is(TypeKind::Integer) || index < size->value; }

Components vector_components(std::string_view name, const Type* length) {
  constexpr std::string_view letters = "xyzwrgba";
  Components components;
  for (char letter : name) {
    size_t index = letters.find(letter);
    if (index == letters.npos || !is_below(index % 4, length)) return {};
    components.push_back(index % 4);
  }
  return components;
}

Components matrix_components(std::string_view name, const Type* matrix) {
  const Type *rows = matrix->arguments[1], *columns = matrix->arguments[2];
  Components components;
  while (name.starts_with('_') && columns->is(TypeKind::Integer)) {
    bool is_zero_based = name.starts_with("_m");
    name.remove_prefix(is_zero_based ? 2 : 1);
    if (name.size() < 2) return {};
    uint32_t row = name[0] - (is_zero_based ? '0' : '1'), column = name[1] - (is_zero_based ? '0' : '1');
    if (row > 3 || !is_below(row, rows) || !is_below(column, columns)) return {};
    components.push_back(row * columns->value + column);
    name.remove_prefix(2);
  }
  return name.empty() ? components : Components();
}

Components tuple_components(std::string_view name, const Arguments& elements) {
  size_t known = 0;
  while (known < elements.size() && !elements[known]->is_pack()) ++known;
  Components components;
  while (name.starts_with('_')) {
    uint32_t index = 0;
    auto [end, error] = std::from_chars(name.data() + 1, name.data() + name.size(), index);
    if (error != std::errc() || index >= known) return {};
    components.push_back(index);
    name.remove_prefix(end - name.data());
  }
  return name.empty() ? components : Components();
}

}  // namespace

Expr* try_swizzle(Checker& c, Expr* base, std::string_view name, Location location) {
  const Type* type = base->type;
  Components components;
  const Type* result = nullptr;
  if (type->is(TypeKind::Tuple)) {
    components = tuple_components(name, type->arguments);
    if (components.size() == 1) return field_of(c, base, components[0], location);
    Arguments elements;
    for (uint32_t index : components) elements.push_back(type->arguments[index]);
    result = make_type(c, {TypeKind::Tuple, elements});
  } else if (type->is_vector_or_matrix() || is_scalar(c, type)) {
    components = type->is(TypeKind::Matrix)
                     ? matrix_components(name, type)
                     : vector_components(name, type->is(TypeKind::Vector) ? type->length() : c.types.integer(1));
    if (components.size() > 4) return nullptr;
    if (components.size() == 1 && !type->is_vector_or_matrix()) return base;
    result = element_type(c, type);
    if (components.size() > 1) result = c.types.vector(result, c.types.integer(components.size()));
  }
  if (components.empty()) return nullptr;
  Expr* swizzle = c.make(ExprKind::Swizzle, result, location, {base});
  swizzle->components = std::move(components);
  return swizzle;
}

}  // namespace ombre::check
