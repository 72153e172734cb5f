#include "check/substitution.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/matrix_layouts.h"
#include "check/numeric.h"
#include "check/signatures.h"

namespace ombre::check {
namespace {

constexpr uint32_t max_type_depth = 100;
constexpr uint32_t max_type_weight = 10000;

Arguments flatten(const Arguments& parts, TypeKind nested) {
  Arguments flat;
  for (const Type* part : parts) {
    if (part->is(nested)) {
      flat.insert(flat.end(), part->arguments.begin(), part->arguments.end());
    } else {
      flat.push_back(part);
    }
  }
  return flat;
}

const Type* make_expansion(Checker& c, const Type* pattern, const Type* pack) {
  if (pattern->is(TypeKind::Each)) return pattern->element();
  if (!pack->is(TypeKind::Pack)) return c.types.get({TypeKind::Expand, {pattern, pack}});
  Arguments elements;
  for (size_t i = 0; i < pack->arguments.size(); ++i) {
    const Type* element = pattern_at(c, pattern, i);
    const Type* source = pack->arguments[i];
    elements.push_back(source->is_pack() ? make_expansion(c, element, source) : element);
  }
  return make_type(c, {TypeKind::Pack, elements});
}

/// The layout of a matrix matters only to what may hold it in memory, and there only if it is not the default.
void drop_needless_layouts(Checker& c, Type& type) {
  if (type.is(TypeKind::Array)) return;
  const bool is_holder = type.is(TypeKind::Tuple) || type.is(TypeKind::Pack) ||
                         (type.is(TypeKind::Struct) && !c.is_known(&type, "DifferentialPair"));
  for (const Type*& part : type.arguments) {
    part = with_matrix_order(c, part, is_holder ? unless_default(c, matrix_order_of(part)) : MatrixOrder::Unspecified);
  }
}

const Type* simplify(Checker& c, Type type) {
  drop_needless_layouts(c, type);
  Arguments& parts = type.arguments;
  if (type.decl) {
    for (auto [parameter, part] : llvm::zip(type.decl->generics, parts)) part = fit_to(c, *parameter, part);
  }
  switch (type.kind) {
    case TypeKind::Tuple: parts = flatten(parts, TypeKind::Pack); break;
    case TypeKind::Conjunction: parts = flatten(parts, TypeKind::Conjunction); break;
    case TypeKind::Pack:
      parts = flatten(parts, TypeKind::Pack);
      if (parts.size() == 1 && parts[0]->is_pack()) return parts[0];
      break;
    case TypeKind::Expand: return make_expansion(c, parts[0], parts[1]);
    case TypeKind::Associated: return associated_type(c, cast<AssociatedType>(*type.decl), parts);
    case TypeKind::Like: return with_element(c, parts[0], parts[1]);
    case TypeKind::Element: return element_type(c, parts[0]) ? element_type(c, parts[0]) : parts[0];
    default:
      if (type.kind >= TypeKind::Integer) return simplify_value(c, std::move(type));
  }
  return c.types.get(std::move(type));
}

}  // namespace

const Type* make_type(Checker& c, Type type) {
  for (const Type* part : type.arguments) {
    if (part->has_error) return c.types.error();
  }
  const Type* result = simplify(c, std::move(type));
  if (result->depth > max_type_depth || result->weight > max_type_weight) {
    c.stop(
        result->decl && !result->decl->is_in_prelude() ? result->decl->location : c.context.location, "limit",
        fmt::format("a type here nests more than {} deep or has more than {} parts", max_type_depth, max_type_weight));
  }
  return result;
}

const Type* fit_to(Checker& c, GenericParameter& parameter, const Type* argument) {
  // A stand-in for a requirement's parameter has no syntax, and so no range.
  if (!parameter.is_value || !parameter.syntax || !argument->is(TypeKind::Integer)) return argument;
  const Type* range = value_type_of(c, parameter);
  return range->is_integral() ? c.types.integer(wrap(argument->value, range->scalar)) : argument;
}

const Type* transform(Checker& c, const Type* type, llvm::function_ref<const Type*(const Type*)> replace) {
  if (!type->is_generic) return type;
  if (const Type* replacement = replace(type)) return replacement;
  Type rebuilt = *type;
  for (const Type*& part : rebuilt.arguments) part = transform(c, part, replace);
  return rebuilt.arguments == type->arguments ? type : make_type(c, std::move(rebuilt));
}

const Type* substitute(Checker& c, const Type* type, Substitution substitution) {
  return transform(c, type, [&](const Type* part) -> const Type* {
    if (!part->is(TypeKind::Parameter)) return nullptr;
    auto* parameter = cast<GenericParameter>(part->decl);
    const auto& generics = substitution.decl.generics;
    size_t index = parameter->index;
    if (index >= substitution.arguments.size()) return part;
    // An interface's `This` is not among its own parameters, but follows them.
    bool is_ours = index < generics.size() ? generics[index] == parameter : parameter->parent == &substitution.decl;
    return is_ours && !part->has_opened ? fit_to(c, *parameter, substitution.arguments[index]) : part;
  });
}

Arguments substitute(Checker& c, const Arguments& types, Substitution substitution) {
  Arguments result;
  for (const Type* type : types) result.push_back(substitute(c, type, substitution));
  return result;
}

const Type* canonical(Checker& c, const Type* type) {
  if (!type->is_generic) return type;
  for (Decl* decl = c.context.owner; decl; decl = decl->parent) {
    for (size_t i = 0; i < constraints_of(c, *decl).size(); ++i) {
      Constraint constraint = decl->constraints[i];
      if (constraint.relation != Constraint::Relation::Equals) continue;
      const Type* from = constraint.subject;
      const Type* to = constraint.bound;
      if (constraint.is_optional && !is_assumed(c, from, to)) continue;
      // Rewrite towards the simpler side: `T == T.Differential` means the same as its mirror image.
      if (to->is_abstract() && (!from->is_abstract() || to->weight > from->weight) && !from->is_value()) {
        std::swap(from, to);
      }
      if (from->is_pack() && !to->is_pack()) from = c.types.get({TypeKind::Each, {from}});
      type = transform(c, type, [&](const Type* part) { return part == from ? to : nullptr; });
    }
  }
  return type;
}

const Type* element_of_pack(Checker& c, const Type* pack) {
  return pack->is(TypeKind::Expand) ? pack->element() : c.types.get({TypeKind::Each, {pack}});
}

const Type* expand_over(Checker& c, const Type* pack, const Type* pattern) {
  return make_type(c, {TypeKind::Expand, {pattern, pack->is(TypeKind::Expand) ? pack->arguments[1] : pack}});
}

const Type* pattern_at(Checker& c, const Type* pattern, size_t index) {
  return transform(c, pattern, [&](const Type* part) -> const Type* {
    if (part->is(TypeKind::Expand)) return part;
    if (!part->is(TypeKind::Each) || !part->element()->is(TypeKind::Pack)) return nullptr;
    const Arguments& elements = part->element()->arguments;
    if (index >= elements.size())
      c.stop(c.context.location, "pack-length", "packs that expand together differ in length");
    return elements[index]->is_pack() ? c.types.get({TypeKind::Each, {elements[index]}}) : elements[index];
  });
}

}  // namespace ombre::check
