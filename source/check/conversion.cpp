#include "check/conversion.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/expressions.h"
#include "check/initializers.h"
#include "check/literal_range.h"
#include "check/matrix_layouts.h"
#include "check/numeric.h"
#include "check/overloads.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using Result = std::optional<Converted>;

/// One conversion may call one constructor.
struct ConstructorGuard {
  bool is_active = false;
};

std::optional<int> element_cost(Checker& c, const Expr* value, const Type* from, const Type* to, Cast cast) {
  if (from == to) return 0;
  if (from->is(TypeKind::Scalar) && to->is(TypeKind::Scalar)) {
    bool is_whole_literal = value->is_literal && value->is(ExprKind::Integer) && is_integer(from->scalar);
    if (is_whole_literal && is_integer(to->scalar) && wrap(value->term->value, to->scalar) == value->term->value) {
      return cost::literal_fits + scalar_conversion_cost(from->scalar, to->scalar) / 10;
    }
    return scalar_conversion_cost(from->scalar, to->scalar);
  }
  if (!is_scalar(c, from) || !is_scalar(c, to)) return std::nullopt;
  bool keeps_value = from->is(TypeKind::Scalar) && (!is_float(from->scalar) || conforms(c, to, "__FloatElements"));
  return keeps_value || cast == Cast::Explicit ? std::optional(cost::lossy) : std::nullopt;
}

std::optional<int> shape_cost(Checker& c, const Type* from, const Type* to, Cast cast) {
  if (has_same_shape(c, from, to)) return 0;
  std::optional<int64_t> have = scalar_count(c, from), want = scalar_count(c, to);
  if (have == 1) return to->is(TypeKind::Matrix) ? cost::broadcast_to_matrix : cost::broadcast;
  if (cast == Cast::Implicit || !from->is_vector_or_matrix()) return std::nullopt;
  if (want == 1) return cost::lossy;
  if (from->kind != to->kind) return have && have == want ? std::optional(cost::lossy) : std::nullopt;
  for (size_t i = 1; i < to->arguments.size(); ++i) {
    const Type *a = from->arguments[i], *b = to->arguments[i];
    if (!a->is_generic && !b->is_generic && a->value < b->value) return std::nullopt;
  }
  return cost::lossy;
}

Result convert_number(Checker& c, Expr* value, const Type* to, Cast cast) {
  const Type* from = value->type;
  int extra = 0;
  if (from->is(TypeKind::Enum)) {
    from = underlying_type(c, from);
    extra = cost::promotion;
    if (cast == Cast::Implicit && to != from && !to->is_scalar(ScalarKind::Bool)) return std::nullopt;
  }
  bool is_to_enum = to->is(TypeKind::Enum);
  if (is_to_enum && cast == Cast::Implicit) return std::nullopt;
  const Type* target = is_to_enum ? underlying_type(c, to) : to;
  const Type *from_element = element_type(c, from), *to_element = element_type(c, target);
  if (!from_element || !to_element) return std::nullopt;
  std::optional<int> element = element_cost(c, value, from_element, to_element, cast);
  std::optional<int> shape = element ? shape_cost(c, from, target, cast) : std::nullopt;
  if (!shape) return std::nullopt;
  return Converted{c.make(ExprKind::Convert, to, value->location, {value}), *element + *shape + extra};
}

/// A lambda whose result converts to the one that the interface wants will do.
bool is_callable_as(Checker& c, const Type* closure, const Type* interface) {
  if (!is_closure(closure->decl)) return false;
  if (!interface->is(TypeKind::Interface) || interface->arguments.size() != 2) return false;
  for (const Conformance& route : conformances(c, closure, cast<TypeDecl>(*interface->decl))) {
    const Arguments& own = route.interface->arguments;
    if (own[1] == interface->arguments[1] && is_convertible(c, own[0], interface->arguments[0])) return true;
  }
  return false;
}

Result erase(Checker& c, Expr* value, const Type* interface) {
  if (!conforms(c, value->type, interface) && !is_callable_as(c, value->type, interface)) return std::nullopt;
  return Converted{c.make(ExprKind::Erase, interface, value->location, {open(c, value)}), cost::erase};
}

Expr* some(Checker& c, Expr* value, const Type* optional) {
  return c.make(ExprKind::Construct, optional, value->location, {value, c.boolean(true, value->location)});
}

Result convert_to_optional(Checker& c, Expr* value, const Type* to) {
  Location location = value->location;
  if (value->is(ExprKind::None)) return Converted{c.make(ExprKind::Zero, to, location), cost::promotion};
  if (Result inner = try_convert(c, value, to->element())) {
    return Converted{some(c, inner->expr, to), inner->cost + cost::promotion};
  }
  if (!c.is_known(value->type, "Optional")) return std::nullopt;
  Variable& source = c.temporary(value->type, location);
  Result inner = try_convert(c, field_of(c, c.reference(source, location), 0, location), to->element());
  if (!inner) return std::nullopt;
  Expr* has_value = field_of(c, c.reference(source, location), 1, location);
  Expr* choice = c.make(ExprKind::Conditional, to, location,
                        {has_value, some(c, inner->expr, to), c.make(ExprKind::Zero, to, location)});
  return Converted{c.make(ExprKind::Sequence, to, location, {c.let(source, value), choice}), inner->cost + 1};
}

Result convert_tuple(Checker& c, Expr* value, const Type* to) {
  if (value->type->arguments.size() != to->arguments.size()) return std::nullopt;
  Location location = value->location;
  Variable& source = c.temporary(value->type, location);
  Converted whole = {c.make(ExprKind::Construct, to, location)};
  for (uint32_t i = 0; i < to->arguments.size(); ++i) {
    if (to->arguments[i]->is_pack()) return std::nullopt;
    Result part = try_convert(c, field_of(c, c.reference(source, location), i, location), to->arguments[i]);
    if (!part) return std::nullopt;
    whole.expr->operands.push_back(part->expr);
    whole.cost += part->cost;
  }
  return Converted{c.make(ExprKind::Sequence, to, location, {c.let(source, value), whole.expr}), whole.cost};
}

Result convert_by_constructor(Checker& c, Expr* value, const Type* to) {
  bool& is_active = c.memory<ConstructorGuard>().is_active;
  if (is_active || !to->is(TypeKind::Struct)) return std::nullopt;
  Overloads constructors{.name = "__init", .members = lookup_declared_members(c, to, "__init")};
  std::erase_if(constructors.members, [](const Member& member) {
    return !member.decl->attribute("__ImplicitConversion") && !member.decl->attribute("__implicit_conversion");
  });
  if (constructors.members.empty()) return std::nullopt;
  Override guard(is_active, true);
  Attempt attempt(c);
  std::optional<Resolution> found = resolve_overload(c, constructors, {value}, value->location);
  if (!found) return std::nullopt;
  return Converted{build_call(c, *found, value->location), found->cost + cost::constructor};
}

/// `where To(From)`.
bool is_promised(Checker& c, const Type* from, const Type* to) {
  for (Decl* decl = c.context.owner; decl; decl = decl->parent) {
    for (const Constraint& constraint : decl->constraints) {
      if (constraint.relation == Constraint::Relation::Converts && constraint.subject == to &&
          constraint.bound == from) {
        return true;
      }
    }
  }
  return false;
}

Result try_list(Checker& c, Expr* list, const Type* to) {
  Attempt attempt(c);
  Expr* value = initialize_from_list(c, to, list);
  if (attempt.failed()) {
    // It costs more than any reading that today's Slang has, so that it changes no choice of overload.
    Expr* filled = fill_fields(c, to, list);
    return filled ? Result({filled, 2 * cost::lossy}) : std::nullopt;
  }
  if (value->type != to) return try_convert(c, value, to);
  return Converted{value, is_scalar(c, to) ? cost::constructor : 0};
}

/// Each level of a nested list is tried in several ways, which would multiply were the answers not kept.
Result convert_list(Checker& c, Expr* list, const Type* to) {
  struct TriedLists : std::map<std::pair<const Expr*, const Type*>, Result> {};
  auto [entry, is_new] = c.memory<TriedLists>().try_emplace({list, to});
  if (is_new) entry->second = try_list(c, list, to);
  return entry->second;
}

}  // namespace

std::optional<Converted> try_convert(Checker& c, Expr* value, const Type* type, Cast cast) {
  if (value->type == type || value->failed() || type->has_error) return Converted{value};
  const Type *from = canonical(c, value->type), *to = without_matrix_order(c, canonical(c, type));
  if (from != value->type) {
    value = c.keep(*value);
    value->type = from;
  }
  if (from == to) return Converted{value};
  if (value->is(ExprKind::List)) {
    Result whole = convert_list(c, value, to);
    return whole || !c.is_known(to, "Optional") ? whole : convert_to_optional(c, value, to);
  }
  if (Result number = convert_number(c, value, to, cast)) return number;
  // Under `where T == Optional<T>`, the parts of a type never end.
  Nesting nesting(c, value->location ? value->location : c.context.location);
  if (Expr* contents = dereference(c, value); contents != value) {
    if (Result inner = try_convert(c, contents, to, cast))
      return Converted{inner->expr, inner->cost + cost::dereference};
  }
  if (c.is_known(from, "Ptr") && to->is_scalar(ScalarKind::Bool)) {
    return Converted{call_prelude(c, "__isSet", {value}, value->location), cost::constructor};
  }
  if (to->is_interface()) return erase(c, value, to);
  if (to->is_unsized_array() && from->is(TypeKind::Array) && from->element() == to->element()) {
    return Converted{c.make(ExprKind::Erase, to, value->location, {value}), cost::unsize};
  }
  if (from->is(TypeKind::Tuple) && to->is(TypeKind::Tuple)) return convert_tuple(c, value, to);
  if (c.is_known(to, "Optional")) {
    if (Result optional = convert_to_optional(c, value, to)) return optional;
  }
  if (Expr* base = to->is(TypeKind::Struct) ? upcast(c, value, *to->decl) : nullptr; base && base->type == to) {
    return Converted{base, cost::erase};
  }
  if (is_promised(c, from, to))
    return Converted{c.make(ExprKind::Convert, to, value->location, {value}), cost::constructor};
  return convert_by_constructor(c, value, to);
}

Expr* convert(Checker& c, Expr* value, const Type* type) {
  if (type->has_error) return c.failure(value->location);
  if (Result converted = try_convert(c, value, type)) return require_literal_fits(c, converted->expr);
  if (value->is(ExprKind::List)) return convert(c, initialize_from_list(c, canonical(c, type), value), type);
  std::string found = value->is(ExprKind::None) ? "none" : to_string(value->type);
  bool would_cast = try_convert(c, value, type, Cast::Explicit).has_value();
  Diagnostic& error =
      c.error(value->location, "type-mismatch", "expected '{}', but this is '{}'", to_string(type), found);
  if (would_cast) error.help(fmt::format("to convert it, write '({})' in front", to_string(type)));
  return c.failure(value->location);
}

bool is_convertible(Checker& c, const Type* from, const Type* to, Cast cast) {
  return try_convert(c, c.make(ExprKind::Zero, from, {}), to, cast).has_value();
}

const Type* common_type(Checker& c, const Arguments& types) {
  if (std::count(types.begin(), types.end(), types.front()) == std::ssize(types)) return types.front();
  if (const Type* numeric = common_numeric_type(c, types)) return numeric;
  for (const Type* candidate : types) {
    auto converts = [&](const Type* type) { return is_convertible(c, type, candidate); };
    if (std::all_of(types.begin(), types.end(), converts)) return candidate;
  }
  return nullptr;
}

Expr* decay(Checker& c, Expr* value) {
  return value->type->is(TypeKind::Enum) ? convert(c, value, underlying_type(c, value->type)) : value;
}

Expr* open(Checker& c, Expr* value) {
  if (!value->type->is_interface()) return value;
  // Each use of one variable opens to the same type, so that `v.make()` fits `v.use(...)`.
  bool is_shared = value->is(ExprKind::Variable) && value->variable->is_local();
  const Type* type = is_shared ? value->variable->opened : nullptr;
  if (!type) {
    auto* opened = c.make_decl<GenericParameter>(*c.context.owner, "This", value->location);
    opened->index = SIZE_MAX;
    opened->bound = value->type;
    opened->opened_from = value;
    type = opened->type = c.types.get({.kind = TypeKind::Parameter, .decl = opened, .value = ++c.opened_count});
    if (is_shared) value->variable->opened = type;
  }
  return c.make(ExprKind::Open, type, value->location, {value});
}

Expr* dereference(Checker& c, Expr* value) {
  if (!c.is_known(value->type, "ConstantBuffer") && !c.is_known(value->type, "ParameterBlock")) return value;
  return c.make(ExprKind::Contents, value->type->element(), value->location, {value});
}

Expr* upcast(Checker& c, Expr* value, const Decl& ancestor) {
  while (value->type->is(TypeKind::Struct)) {
    if (value->type->decl == &ancestor) return value;
    if (!with_bases(c, cast<TypeDecl>(*value->type->decl)).underlying) break;
    value = field_of(c, value, 0, value->location);
  }
  return nullptr;
}

Expr* field_of(Checker& c, Expr* structure, uint32_t index, Location location) {
  const Type* whole = structure->type;
  Variable* field = whole->is(TypeKind::Struct) ? fields_of(c, whole)[index] : nullptr;
  const Type* type = field ? canonical(c, field_type(c, whole, *field)) : whole->arguments[index];
  Expr* expr = c.make(ExprKind::Field, type, location, {structure});
  expr->index = index;
  expr->variable = field;
  return expr;
}

}  // namespace ombre::check
