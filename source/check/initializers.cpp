#include "check/initializers.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "check/conversion.h"
#include "check/literal_range.h"
#include "check/numeric.h"
#include "check/overloads.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using Rest = ArrayRef<Expr*>;

Expr* take(Rest& rest) { return std::exchange(rest, rest.drop_front()).front(); }

Overloads constructors_of(Checker& c, const Type* type) {
  return {.name = "__init", .members = lookup_members(c, type, "__init")};
}

bool is_user_struct(const Type* type) { return type->is(TypeKind::Struct) && !is_handle(type); }

/// Whether the struct itself declares a constructor; with `with_parameters`, one that takes an argument.
bool declares_constructor(const Type* type, bool with_parameters) {
  const std::vector<Decl*>& members = cast<TypeDecl>(type->decl)->members;
  return std::any_of(members.begin(), members.end(), [&](const Decl* member) {
    return member->name == "__init" && (!with_parameters || !cast<Function>(member)->source()->parameters.empty());
  });
}

/// A struct that a list fills field by field.
bool is_plain_struct(const Type* type) { return is_user_struct(type) && !declares_constructor(type, true); }

/// Fields that are less visible than their struct are left to their initializers, unless all are alike. So are bit
/// fields.
bool takes_argument(const Variable& field) {
  auto& owner = cast<TypeDecl>(*field.parent);
  if (field.bit_width) return false;
  auto is_alike = [&](const Variable* other) { return other->is_base || other->visibility == field.visibility; };
  return field.visibility >= owner.visibility || std::all_of(owner.fields.begin(), owner.fields.end(), is_alike);
}

Expr* field_default(Checker& c, const Type* structure, Variable& field, Location location) {
  const Type* type = field_type(c, structure, field);
  Expr* initializer = initializer_of(c, field);
  if (!initializer) return c.make(ExprKind::Default, type, location);
  return c.foreign(initializer, type, *structure->decl, structure->arguments, location);
}

/// The constructor that a struct with none of its own has: one argument for each field, its base's first. Fields at the
/// end may be left to their defaults.
std::optional<Converted> construct_by_fields(Checker& c, const Type* type, Rest& rest, Location location) {
  Converted result{c.make(ExprKind::Construct, type, location)};
  for (Variable* field : fields_of(c, type)) {
    const Type* wanted = field_type(c, type, *field);
    std::optional<Converted> value;
    if (field->is_base && (rest.empty() || rest.front()->type != wanted)) {
      value = declares_constructor(wanted, false) ? Converted{c.make(ExprKind::Default, wanted, location)}
                                                  : construct_by_fields(c, wanted, rest, location);
    } else if (rest.empty() || !takes_argument(*field)) {
      value = Converted{field_default(c, type, *field, location)};
    } else if (is_accessible(c, *field)) {
      value = try_convert(c, take(rest), wanted);
    }
    if (!value) return std::nullopt;
    result.expr->operands.push_back(value->expr);
    result.cost += value->cost;
  }
  return result;
}

/// Null unless that constructor takes all the arguments.
std::optional<Converted> try_construct_by_fields(Checker& c, const Type* type, Rest arguments, Location location) {
  if (!is_user_struct(type) || declares_constructor(type, false) || arguments.empty()) return std::nullopt;
  std::optional<Converted> result = construct_by_fields(c, type, arguments, location);
  return arguments.empty() ? result : std::nullopt;
}

Expr* require_literals_fit(Checker& c, Expr* aggregate) {
  for (Expr* part : aggregate->operands) require_literal_fits(c, part);
  return aggregate;
}

/// One argument for each of `parts`, or null. A scalar fills a whole vector or matrix.
Expr* construct_by_parts(Checker& c, ExprKind kind, const Type* type, const Arguments& parts, const Exprs& arguments,
                         Location location) {
  if (parts.size() != arguments.size()) return nullptr;
  Expr* whole = c.make(kind, type, location);
  for (auto [part, argument] : llvm::zip(parts, arguments)) {
    std::optional<Converted> converted = try_convert(c, argument, part);
    if (!converted) return nullptr;
    whole->operands.push_back(converted->expr);
  }
  return require_literals_fit(c, whole);
}

/// Slang's constructors for a matrix of two to four rows: from each row, and from all rows but the last, then that.
Expr* construct_by_rows(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  const int64_t rows = type->is(TypeKind::Matrix) && !type->is_generic ? type->length()->value : 0;
  if (rows < 2 || rows > 4) return nullptr;
  Arguments parts(rows, c.types.indexed(type));
  if (arguments.size() == 2 && rows > 2) {
    parts = {c.types.get({TypeKind::Matrix, {type->element(), c.types.integer(rows - 1), type->arguments[2]}}),
             parts.back()};
  }
  return construct_by_parts(c, ExprKind::Compose, type, parts, arguments, location);
}

std::string field_list(Checker& c, const Type* type) {
  Arguments types;
  for (Variable* field : fields_of(c, type)) {
    if (takes_argument(*field)) types.push_back(field_type(c, type, *field));
  }
  return to_string(types);
}

Expr* cannot_construct(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  std::string fields = is_plain_struct(type) ? field_list(c, type) : "";
  Diagnostic& error = c.error(location, "no-constructor", "cannot make '{}' from ({})", to_string(type),
                              to_string(types_of(arguments)));
  if (!fields.empty()) error.help(fmt::format("its fields are ({})", fields));
  return c.failure(location);
}

Expr* compose(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  if (!type->is_vector_or_matrix()) return nullptr;
  Expr* whole = c.make(ExprKind::Compose, type, location);
  std::optional<int64_t> missing = scalar_count(c, type);
  for (Expr* argument : arguments) {
    bool is_shaped = argument->type->is_vector_or_matrix();
    const Type* wanted = is_shaped ? with_element(c, argument->type, type->element()) : type->element();
    if (argument->is(ExprKind::List) && type->is(TypeKind::Matrix)) wanted = c.types.indexed(type);
    std::optional<Converted> part = try_convert(c, argument, wanted, Cast::Explicit);
    if (!part) return nullptr;
    whole->operands.push_back(require_literal_fits(c, part->expr));
    std::optional<int64_t> count = wanted->is_vector_or_matrix() ? scalar_count(c, wanted) : 1;
    missing = missing && count ? std::optional(*missing - *count) : std::nullopt;
  }
  // In Slang, the scalar of `float4(pair, x)` or `float4(x, pair)` is a pair too.
  if (missing == 1 && arguments.size() == 2 && type->is(TypeKind::Vector) && scalar_count(c, type) == 4) {
    c.report(Severity::Warning, location, "repeated-scalar",
             fmt::format("'{}' is given three values, so the scalar is used twice", to_string(type)))
        .help("write all four");
    for (Expr*& part : whole->operands) part = convert(c, part, c.types.vector(type->element(), c.types.integer(2)));
    return whole;
  }
  return missing.value_or(0) == 0 ? whole : construct_by_rows(c, type, arguments, location);
}

/// The forms that need no constructor; null if none fits.
Expr* construct_builtin(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  if (arguments.size() != 1) return compose(c, type, arguments, location);
  Expr* argument = arguments.front();
  if (argument->is_literal && type->is(TypeKind::Scalar)) {  // a cast may change its value
    argument = c.keep(*argument);
    argument->is_literal = false;
  }
  if (type->is(TypeKind::Void)) {
    return c.make(ExprKind::Sequence, type, location, {argument, c.make(ExprKind::Sequence, type, location)});
  }
  std::optional<Converted> cast = try_convert(c, argument, type, Cast::Explicit);
  if (!cast) return nullptr;
  Expr* result = c.keep(*cast->expr);
  result->is_literal = false;
  if (cast->expr != argument) result->location = location;
  return require_literal_fits(c, result);
}

bool is_zero_literal(const Exprs& arguments) {
  return arguments.size() == 1 && arguments[0]->is_literal && arguments[0]->is(ExprKind::Integer) &&
         arguments[0]->term->value == 0;
}

Expr* construct_struct(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  Overloads constructors = constructors_of(c, type);
  std::erase_if(constructors.members, [](const Member& member) { return member.decl->is_requirement(); });
  std::optional<Resolution> declared;
  if (!constructors.members.empty()) {
    Attempt attempt(c);
    declared = resolve_overload(c, constructors, arguments, location);
  }
  bool is_copy = arguments.size() == 1 && arguments[0]->type == type;
  if (is_copy && (!declared || declared->cost > 0 || !declared->member.decl->own_generics().empty()))
    return arguments[0];
  std::optional<Converted> by_fields = try_construct_by_fields(c, type, arguments, location);
  bool is_complete = by_fields && arguments.size() >= fields_of(c, type).size();
  if (by_fields &&
      (declared ? is_complete && by_fields->cost < declared->cost : is_complete || !type->decl->is_in_prelude())) {
    return require_literals_fit(c, by_fields->expr);
  }
  if (declared) return build_call(c, *declared, location);
  if (arguments.empty() && (!declares_constructor(type, false) || type->decl->is_in_prelude())) {
    return c.make(ExprKind::Default, type, location);
  }
  if (Expr* converted = arguments.size() == 1 ? construct_builtin(c, type, arguments, location) : nullptr)
    return converted;
  if (is_zero_literal(arguments)) return field_defaults(c, type, location);
  if (!declares_constructor(type, false)) {
    // One argument may stand for a list, which leaves the other fields at their defaults.
    Expr* list = c.make(ExprKind::List, c.types.pending(), location, arguments);
    bool is_list = arguments.size() == 1 && constructors.members.empty() && !type->decl->is_in_prelude();
    std::optional<Converted> partial = is_list ? try_convert(c, list, type) : std::nullopt;
    return partial ? partial->expr : cannot_construct(c, type, arguments, location);
  }
  return call_overloads(c, constructors, arguments, location);
}

/// Reads the elements of a list as C does: one that is not itself a list may start an inner aggregate.
class ListReader {
 public:
  ListReader(Checker& c, const Expr* list) : c_(c), rest_(list->operands), location_(list->location) {}

  Expr* read_all(const Type* type) {
    return finish(type, is_aggregate(type) ? read_parts(type) : convert(c_, take(rest_), type));
  }
  Expr* read_fields(const Type* structure) { return finish(structure, read_parts(structure)); }

 private:
  Expr* finish(const Type* type, Expr* value) {
    if (rest_.empty() || value->failed()) return value;
    c_.error(rest_.front()->location, "too-many-initializers", "this is one value too many for '{}'", to_string(type));
    return c_.failure(location_);
  }

  static bool is_aggregate(const Type* type) {
    return type->is_vector_or_matrix() || type->is(TypeKind::Array) || type->is(TypeKind::Tuple) ||
           (is_plain_struct(type) && !type->decl->is_in_prelude());
  }

  Expr* read(const Type* type) {
    if (rest_.empty()) return c_.make(ExprKind::Default, type, location_);
    Expr* next = rest_.front();
    bool is_whole = !is_aggregate(type) || next->is(ExprKind::List) || next->failed() ||
                    (!is_scalar(c_, next->type) && try_convert(c_, next, type));
    Nesting nesting(c_, next->location);
    return is_whole ? convert(c_, take(rest_), type) : read_parts(type);
  }

  Expr* read_parts(const Type* type) {
    Exprs parts;
    if (type->is(TypeKind::Struct)) {
      for (Variable* field : fields_of(c_, type)) {
        bool is_read = !rest_.empty() && takes_argument(*field);
        parts.push_back(is_read ? read(field_type(c_, type, *field)) : field_default(c_, type, *field, location_));
      }
    } else if (type->is(TypeKind::Tuple)) {
      for (const Type* element : type->arguments) parts.push_back(read(element));
    } else {
      return read_elements(type);
    }
    return c_.make(ExprKind::Construct, type, location_, parts);
  }

  /// Instantiation supplies the elements that are left out.
  Expr* read_elements(const Type* type) {
    const Type* element = c_.types.indexed(type);
    bool is_counted = !type->is_unsized_array() && type->length()->is(TypeKind::Integer);
    Exprs parts;
    while (!rest_.empty() && (!is_counted || std::ssize(parts) < type->length()->value)) {
      size_t before = rest_.size();
      parts.push_back(read(element));
      if (rest_.size() == before) break;
    }
    if (type->is_unsized_array()) type = make_type(c_, {TypeKind::Array, {element, c_.types.integer(parts.size())}});
    return c_.make(ExprKind::Construct, type, location_, parts);
  }

  Checker& c_;
  Rest rest_;
  Location location_;
};

/// As in Slang, a list is first the arguments of a constructor, so that `{1, 2}` for two vectors fills them both. Only
/// if none fits is it read as in C.
Expr* read_list(Checker& c, const Type* type, const Expr* list) {
  const Exprs& elements = list->operands;
  Expr* value = nullptr;
  if (type->is(TypeKind::Tuple)) {
    value = construct_by_parts(c, ExprKind::Construct, type, type->arguments, elements, list->location);
  } else if (std::optional<Converted> by_fields = try_construct_by_fields(c, type, elements, list->location)) {
    value = require_literals_fit(c, by_fields->expr);
  } else {
    value = construct_by_rows(c, type, elements, list->location);
  }
  return value ? value : ListReader(c, list).read_all(type);
}

bool is_in_constructor_of(Checker& c, const Type* type) {
  auto* function = dyn_cast<Function>(c.context.owner);
  return function && function->role == Function::Role::Constructor && function->result == type;
}

}  // namespace

Expr* construct(Checker& c, const Type* type, const Exprs& arguments, Location location) {
  type = canonical(c, type);
  if (type->has_error || any_failed(arguments)) return c.failure(location);
  if (type->is(TypeKind::Struct)) return construct_struct(c, type, arguments, location);
  if (arguments.empty()) return c.make(ExprKind::Default, type, location);
  if (Expr* builtin = construct_builtin(c, type, arguments, location)) return builtin;
  if (type->is(TypeKind::Array) || type->is(TypeKind::Tuple)) {
    if (make_type(c, {TypeKind::Tuple, types_of(arguments)}) == type)
      return c.make(ExprKind::Construct, type, location, arguments);
    return read_list(c, type, c.make(ExprKind::List, c.types.pending(), location, arguments));
  }
  Overloads constructors = constructors_of(c, type);
  if (!type->is_abstract())
    std::erase_if(constructors.members, [](auto& member) { return member.decl->is_requirement(); });
  if (!constructors.members.empty()) {
    Attempt attempt(c);
    Expr* call = call_overloads(c, constructors, arguments, location);
    if (!attempt.failed()) return call;
  }
  return is_zero_literal(arguments) ? c.make(ExprKind::Zero, type, location)
                                    : cannot_construct(c, type, arguments, location);
}

Expr* cast_to(Checker& c, const Type* type, Expr* value, Location location) {
  type = canonical(c, type);
  if (is_zero_literal({value}) && is_user_struct(type) && !type->decl->is_in_prelude() &&
      constructors_of(c, type).members.empty()) {
    return field_defaults(c, type, location);
  }
  return construct(c, type, {value}, location);
}

Expr* initialize_from_list(Checker& c, const Type* type, const Expr* list) {
  const Exprs& elements = list->operands;
  Location location = list->location;
  if (type->has_error) return c.failure(location);
  bool may_be_empty = elements.empty() && c.context.owner->module->language_version < 2026;
  if ((type->is_interface() && !may_be_empty) || type->is(TypeKind::Void))
    return cannot_construct(c, type, elements, location);
  if (elements.empty() && !type->is_unsized_array()) {
    if (is_in_constructor_of(c, type)) return field_defaults(c, type, location);
    if (is_user_struct(type) && !is_plain_struct(type)) return construct(c, type, {}, location);
    return c.make(ExprKind::Default, type, location);
  }
  if (elements.size() == 1 && elements[0]->type == type) return elements[0];
  if (type->is(TypeKind::Array) || type->is(TypeKind::Tuple)) return read_list(c, type, list);
  bool has_fallback = element_type(c, type) || (is_plain_struct(type) && !type->decl->is_in_prelude());
  if (!has_fallback) return construct(c, type, elements, location);
  bool has_list =
      std::any_of(elements.begin(), elements.end(), [](Expr* element) { return element->is(ExprKind::List); });
  if (type->is(TypeKind::Struct) ? !lookup_declared_members(c, type, "__init").empty()
                                 : !has_list && !is_scalar(c, type)) {
    Attempt attempt(c);
    Expr* value = construct(c, type, elements, location);
    if (!attempt.failed()) return value;
  }
  return read_list(c, type, list);
}

Expr* fill_fields(Checker& c, const Type* type, const Expr* list) {
  if (!is_user_struct(type) || is_plain_struct(type) || type->decl->is_in_prelude()) return nullptr;
  if (list->operands.empty()) return c.make(ExprKind::Default, type, list->location);
  for (Variable* field : fields_of(c, type)) {
    if (!is_accessible(c, *field)) return nullptr;
  }
  Attempt attempt(c);
  Expr* value = ListReader(c, list).read_fields(type);
  return attempt.failed() ? nullptr : value;
}

Expr* default_value(Checker& c, const Type* structure, Location location) {
  Overloads constructors{.name = "__init", .members = lookup_declared_members(c, structure, "__init")};
  if (!constructors.members.empty()) {
    Attempt attempt(c);
    Expr* call = call_overloads(c, constructors, {}, location);
    if (!attempt.failed()) return call;
  }
  return field_defaults(c, structure, location);
}

Expr* field_defaults(Checker& c, const Type* type, Location location) {
  if (!is_user_struct(type)) return c.make(ExprKind::Zero, type, location);
  Expr* value = c.make(ExprKind::Construct, type, location);
  for (Variable* field : fields_of(c, type)) value->operands.push_back(field_default(c, type, *field, location));
  return value;
}

const Decl* struct_being_initialized(Checker& c) {
  auto* field = dyn_cast<Variable>(c.context.owner);
  if (!field || field->role != VariableRole::Field) return nullptr;
  return field->initializer_progress == Progress::Resolving ? field->parent : nullptr;
}

Expr* report_member_in_initializer(Checker& c, Location location) {
  c.unsupported(location, "a field's initializer that uses 'this' or its members").help("set the field in an '__init'");
  return c.failure(location);
}

}  // namespace ombre::check
