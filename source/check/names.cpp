#include "check/names.h"

#include <algorithm>

#include "check/constants.h"
#include "check/conversion.h"
#include "check/effects.h"
#include "check/expressions.h"
#include "check/generic_types.h"
#include "check/initializers.h"
#include "check/lambdas.h"
#include "check/matrix_layouts.h"
#include "check/operators.h"
#include "check/packs.h"
#include "check/places.h"
#include "check/substitution.h"
#include "check/suggestions.h"
#include "check/swizzles.h"

namespace ombre::check {
namespace {

using syntax::Keyword;

Meaning of_value(Expr* value) { return {.value = value, .location = value->location}; }
Meaning of_type(const Type* type, Location location) { return {.type = type, .location = location}; }

/// Reports a name from Slang's library that the prelude lists as missing.
bool is_unsupported(Checker& c, syntax::Name name) {
  TypeDecl* list = c.known("__Unsupported");
  if (!list || !list->member_names.contains(name.text)) return false;
  c.unsupported(name.location, fmt::format("'{}'", name.text));
  return true;
}

/// The innermost function around the checker that is not a lambda.
Function* enclosing_function(Checker& c) {
  Decl* decl = c.context.owner;
  while (isa<Function>(decl) && is_closure(decl->parent)) decl = decl->parent->parent;
  return dyn_cast<Function>(decl);
}

Expr* this_value(Checker& c, Location location) {
  Function* function = enclosing_function(c);
  bool is_in_body = c.context.function != nullptr;
  return function && function->self && is_in_body ? use_local(c, *function->self, location) : nullptr;
}

bool needs_object(const Member& member) {
  Decl& decl = *member.decl;
  if (auto* variable = dyn_cast<Variable>(&decl)) return variable->role == VariableRole::Field && !variable->buffer;
  if (auto* function = dyn_cast<Function>(&decl)) return takes_this(*function);
  return isa<Property>(decl) && isa<TypeDecl>(decl.parent) && !decl.has(syntax::Modifier::Static);
}

Expr* use_variable(Checker& c, const Member& member, Expr* object, Location location) {
  auto& variable = cast<Variable>(*member.decl);
  if (variable.is_local()) return use_local(c, variable, location);
  if (variable.role == VariableRole::Field) {
    object = variable.buffer ? dereference(c, c.reference(*variable.buffer, location))
                             : object_for(c, object, member, location);
    if (object->failed()) return object;
    fields_of(c, object->type);  // A base struct moves the indices of the fields when it is resolved.
    return field_of(c, object, variable.index, location);
  }
  const Type* type = substitute(c, type_of(c, variable), {variable, member.arguments});
  if (variable.role == VariableRole::EnumCase) {
    const Type* term = require_constant(c, initializer_of(c, variable));
    return c.integer(type, substitute(c, term, {variable, member.arguments}), location);
  }
  Expr* value = c.reference(variable, location);
  value->type = type;
  value->arguments = member.arguments;
  return value;
}

Expr* use_property(Checker& c, const Member& member, Expr* object, Location location) {
  auto& property = cast<Property>(*member.decl);
  Expr* value = c.make(ExprKind::Accessor, substitute(c, type_of(c, property), {property, member.arguments}), location);
  value->property = &property;
  value->arguments = member.arguments;
  if (!needs_object(member)) return value;
  value->operands = {object_for(c, object, member, location)};
  return value->operands[0]->failed() ? value->operands[0] : value;
}

void report_if_ambiguous(Checker& c, const Members& members, Location location) {
  if (members.size() < 2 || members[0].rank != members[1].rank) return;
  const Decl &first = *members[0].decl, &second = *members[1].decl;
  bool is_declared_twice = first.parent == second.parent && first.module == second.module;
  if (is_declared_twice || !isa<Namespace>(first.parent) || !is_accessible(c, *members[1].decl)) return;
  if (first.has(syntax::Modifier::Extern) || second.has(syntax::Modifier::Extern)) return;
  c.error(location, "ambiguous-name", "'{}' could mean either of two declarations", first.name)
      .note(first.location, "this one")
      .note(second.location, "or this one");
}

Meaning meaning_of(Checker& c, Members members, Expr* object, Location location) {
  std::stable_partition(members.begin(), members.end(),
                        [&](const Member& member) { return is_accessible(c, *member.decl); });
  const Member& first = members.front();
  Decl& decl = *first.decl;
  if (isa<Function>(decl)) {
    std::erase_if(members, [](const Member& member) { return !isa<Function>(member.decl); });
    return {.functions = Overloads{decl.name, std::move(members), object}, .location = location};
  }
  require_usable(c, first, location);
  report_if_ambiguous(c, members, location);
  if (auto* space = dyn_cast<Namespace>(&decl)) return {.space = space, .location = location};
  if (isa<Variable>(decl)) return of_value(use_variable(c, first, object, location));
  if (isa<Property>(decl)) return of_value(use_property(c, first, object, location));
  if (auto* parameter = dyn_cast<GenericParameter>(&decl); parameter && parameter->is_value) {
    return of_value(c.integer(value_type_of(c, *parameter), parameter->type, location));
  }
  if (const Type* type = type_named(c, first)) return of_type(type, location);
  return {.generic = first, .location = location};
}

std::optional<Meaning> builtin_meaning(Checker& c, std::string_view name, Location location) {
  if (const Type* numeric = numeric_type_named(c.types, name)) return of_type(numeric, location);
  if (name == "void") return of_type(c.types.void_type(), location);
  if (name == "String" || name == "string" || name == "NativeString") return of_type(c.types.string(), location);
  if (TypeDecl* owner = name == "This" ? enclosing_type(c.context.owner) : nullptr)
    return of_type(self_type(c, *owner), location);
  if (is_builtin_generic(name)) {
    return Meaning{.builtin_generic = name, .location = location};
  }
  return std::nullopt;
}

Meaning resolve_name(Checker& c, const syntax::NameExpr& source, bool wants_type) {
  Location location = source.location;
  Members members = source.is_global ? lookup_in(c, c.root, source.name) : lookup_name(c, source.name);
  // A variable may have the name of a built-in type, as in `matrix<float, 2, 2> matrix`.
  if (members.empty() || (wants_type && (isa<Variable>(members[0].decl) || isa<Function>(members[0].decl)))) {
    if (std::optional<Meaning> builtin = builtin_meaning(c, source.name, location)) return *builtin;
  }
  if (members.empty()) {
    if (is_unsupported(c, {source.name, location})) return {};
    suggest_name(c, c.error(location, "undefined-name", "'{}' is not declared", source.name), source.name);
    return {};
  }
  Function* function = enclosing_function(c);
  TypeDecl* home = function ? enclosing_type(function) : nullptr;
  auto wants_this = [&](const Member& member) { return home && member.through == home && needs_object(member); };
  Expr* object = std::any_of(members.begin(), members.end(), wants_this) ? this_value(c, location) : nullptr;
  if (object) {
    // This `this` is of no use to the methods of an outer type.
    std::erase_if(members, [&](const Member& member) { return needs_object(member) && member.through != home; });
  }
  return meaning_of(c, std::move(members), object, location);
}

Meaning report_no_member(Checker& c, const Type* type, syntax::Name name) {
  if (type->decl && type->decl->is_in_prelude() && is_unsupported(c, name)) return {};
  Diagnostic& error = c.error(name.location, "no-member", "'{}' has no member '{}'", to_string(type), name.text);
  if (type->is(TypeKind::Parameter) && !cast<GenericParameter>(type->decl)->bound) {
    error.help(
        fmt::format("a generic parameter has only what its constraints promise, as in '{} : IName'", to_string(type)));
  }
  suggest_member(error, type, name.text);
  return {};
}

Meaning member_of_value(Checker& c, Expr* object, syntax::Name name, Location location) {
  object = open(c, require_typed(c, object));
  if (object->failed()) return {};
  const Type* type = object->type;
  if (type->is(TypeKind::Array) && name.text == "getCount") {
    Expr* count = type->is_unsized_array()
                      ? c.make(ExprKind::Count, c.types.i32(), location, {object})
                      : with_effects_of(object, c.integer(c.types.i32(), type->length(), location));
    return {.method_result = count, .location = location};
  }
  if (Expr* contents = dereference(c, object); contents != object) return member_of_value(c, contents, name, location);
  if (c.is_known(type, "Ptr")) return member_of_value(c, pointee(c, object, location), name, location);
  if (Members members = lookup_members(c, type, name.text); !members.empty())
    return meaning_of(c, members, object, location);
  if (Expr* swizzle = try_swizzle(c, object, name.text, location)) return of_value(swizzle);
  return report_no_member(c, type, name);
}

Meaning resolve(Checker& c, const syntax::Expr& source, bool wants_type);

const Type* as_type_with_layout(Checker& c, const Meaning& meaning) {
  return meaning.type ? meaning.type : as_type(c, meaning);
}

Meaning resolve_generic(Checker& c, const syntax::GenericExpr& source) {
  Meaning base = resolve(c, *source.base, true);
  Location location = source.location;
  Arguments arguments;
  for (const syntax::Expr* argument : source.arguments) arguments.push_back(resolve_generic_argument(c, *argument));
  if (base.failed() || std::any_of(arguments.begin(), arguments.end(), [](auto* type) { return type->has_error; }))
    return {};
  if (!base.builtin_generic.empty())
    return of_type(apply_builtin_generic(c, base.builtin_generic, arguments, location), location);
  if (base.generic) return of_type(apply_generic_type(c, *base.generic, arguments, location), location);
  if (!base.functions || base.functions->generic_arguments) {
    c.error(location, "generic-arguments", "'{}' is not generic", source.base->location.text());
    return {};
  }
  base.functions->generic_arguments = arguments;
  base.location = location;
  return base;
}

Meaning resolve_index(Checker& c, const syntax::IndexExpr& source, bool wants_type) {
  Meaning base = resolve(c, *source.base, wants_type);
  Exprs indices;
  for (const syntax::Expr* index : source.indices) indices.push_back(check_expr(c, *index));
  if (base.failed()) return {};
  if (base.value || base.functions) return of_value(subscript(c, as_value(c, base), indices, source.location));
  if (indices.size() > 1) c.error(source.location, "invalid-array", "an array has one length").help("write 'T[a][b]'");
  const Type* length = indices.empty() ? nullptr : require_constant(c, indices[0]);
  return of_type(array_type(c, as_type_with_layout(c, base), length, source.location), source.location);
}

Meaning resolve_chain(Checker& c, const syntax::BinaryChain& source) {
  Meaning first = resolve_meaning(c, *source.first);
  if (!first.type || !first.type->is_interface()) return of_value(check_chain(c, source, first));
  Arguments interfaces = {first.type};
  for (const syntax::BinaryChain::Link& link : source.links) {
    const Type* next = interfaces.emplace_back(resolve_type(c, *link.operand));
    if (link.op == syntax::Operator::BitAnd && (next->is_interface() || next->has_error)) continue;
    c.error(link.location, "invalid-conjunction", "only interfaces can be combined, and only with '&'");
    return {};
  }
  return of_type(make_type(c, {TypeKind::Conjunction, interfaces}), source.location);
}

Meaning resolve_tuple(Checker& c, const syntax::TupleExpr& source, bool wants_type) {
  Arguments types;
  Exprs values;
  for (const syntax::Expr* element : source.elements) {
    Meaning meaning = resolve(c, *element, wants_type);
    if (types.empty()) wants_type |= meaning.type != nullptr;
    types.push_back(wants_type ? as_type_with_layout(c, meaning)
                               : values.emplace_back(require_typed(c, as_value(c, meaning)))->type);
  }
  const Type* tuple = make_type(c, {TypeKind::Tuple, types});
  return wants_type ? of_type(tuple, source.location)
                    : of_value(c.make(ExprKind::Construct, tuple, source.location, values));
}

Meaning resolve_derivative(Checker& c, const syntax::KeywordExpr& source) {
  Meaning operand = resolve_meaning(c, *source.operand);
  if (operand.value && !operand.failed()) {
    Expr* object = open(c, operand.value);
    if (Members members = lookup_members(c, object->type, "operator()"); !members.empty()) {
      operand = meaning_of(c, members, object, operand.location);
    }
  }
  if (!operand.functions) {
    if (!operand.failed())
      c.error(source.operand->location, "expected-function", "only a function can be differentiated");
    return {};
  }
  operand.functions->derivatives.push_back(source.keyword == Keyword::ForwardDiff ? Derivative::Forward
                                                                                  : Derivative::Backward);
  operand.location = source.location;
  return operand;
}

/// `functype(A) -> R` means `IFunc<R, A>`.
const Type* function_type(Checker& c, const syntax::FunctionType& source) {
  Arguments parameters;
  for (const syntax::Expr* parameter : source.parameters) parameters.push_back(resolve_type(c, *parameter));
  Arguments arguments = {resolve_type(c, *source.result), make_type(c, {TypeKind::Pack, parameters})};
  return make_type(c, {TypeKind::Interface, arguments, c.known("IFunc")});
}

Meaning resolve_modified(Checker& c, const syntax::ModifiedType& source) {
  Meaning meaning = resolve(c, *source.type, true);
  if (meaning.type) meaning.type = apply_layout_modifier(c, meaning.type, source.modifiers, source.location);
  return meaning;
}

/// What the `#pragma pack_matrix` before a type's name says.
MatrixOrder packing_of(const syntax::Expr& source) {
  if (auto* generic = dyn_cast<syntax::GenericExpr>(&source)) return packing_of(*generic->base);
  if (auto* access = dyn_cast<syntax::MemberExpr>(&source)) return packing_of(*access->base);
  auto* name = dyn_cast<syntax::NameExpr>(&source);
  return name ? name->packing : MatrixOrder::Unspecified;
}

Meaning resolve_this(Checker& c, Location location) {
  if (Expr* self = this_value(c, location)) return of_value(self);
  if (struct_being_initialized(c)) return of_value(report_member_in_initializer(c, location));
  c.error(location, "needs-object", "there is no 'this' outside a method that is not static");
  return {};
}

Meaning resolve_as_written(Checker& c, const syntax::Expr& source, bool wants_type) {
  switch (source.kind) {
    case syntax::Kind::NameExpr: return resolve_name(c, cast<syntax::NameExpr>(source), wants_type);
    case syntax::Kind::GenericExpr: return resolve_generic(c, cast<syntax::GenericExpr>(source));
    case syntax::Kind::IndexExpr: return resolve_index(c, cast<syntax::IndexExpr>(source), wants_type);
    case syntax::Kind::BinaryChain: return resolve_chain(c, cast<syntax::BinaryChain>(source));
    case syntax::Kind::TupleExpr: return resolve_tuple(c, cast<syntax::TupleExpr>(source), wants_type);
    case syntax::Kind::ModifiedType: return resolve_modified(c, cast<syntax::ModifiedType>(source));
    case syntax::Kind::FunctionType:
      return of_type(function_type(c, cast<syntax::FunctionType>(source)), source.location);
    case syntax::Kind::PointerType: {
      const Type* pointee = resolve_type_with_layout(c, *cast<syntax::PointerType>(source).pointee);
      return of_type(make_type(c, *c.known_type("Ptr", {pointee})), source.location);
    }
    case syntax::Kind::MemberExpr: {
      auto& access = cast<syntax::MemberExpr>(source);
      return resolve_member(c, resolve_meaning(c, *access.base), access.member);
    }
    case syntax::Kind::ThisExpr: return resolve_this(c, source.location);
    case syntax::Kind::KeywordExpr:
      switch (auto& keyword = cast<syntax::KeywordExpr>(source); keyword.keyword) {
        case Keyword::ForwardDiff:
        case Keyword::BackwardDiff: return resolve_derivative(c, keyword);
        case Keyword::Each: return resolve_each(c, keyword);
        case Keyword::Expand: return resolve_expand(c, keyword);
        default: break;
      }
      [[fallthrough]];
    default: return of_value(check_value_syntax(c, source));
  }
}

Meaning resolve(Checker& c, const syntax::Expr& source, bool wants_type) {
  Meaning meaning = resolve_as_written(c, source, wants_type);
  meaning.location = source.location;
  if (meaning.value) meaning.value->type = canonical(c, meaning.value->type);
  if (meaning.type && matrix_order_of(meaning.type) == MatrixOrder::Unspecified) {
    meaning.type = with_matrix_order(c, meaning.type, packing_of(source));
  }
  return meaning;
}

}  // namespace

bool Meaning::failed() const {
  if (value) return value->failed();
  return type ? type->has_error : !space && !functions && !generic && builtin_generic.empty() && !method_result;
}

Meaning resolve_meaning(Checker& c, const syntax::Expr& source) { return resolve(c, source, false); }

Meaning resolve_member(Checker& c, const Meaning& base, syntax::Name name) {
  if (base.failed()) return {};
  Location location = base.location ? base.location.through(name.location) : name.location;
  if (base.value || base.functions || base.method_result) return member_of_value(c, as_value(c, base), name, location);
  if (base.space) {
    Members members = lookup_in(c, *base.space, name.text);
    if (!members.empty()) return meaning_of(c, members, nullptr, location);
    c.error(name.location, "no-member", "namespace '{}' has no member '{}'", qualified_name(*base.space), name.text);
    return {};
  }
  const Type* type = canonical(c, as_type(c, base));
  if (type->has_error) return {};
  Members members = lookup_members(c, type, name.text);
  return members.empty() ? report_no_member(c, type, name) : meaning_of(c, members, nullptr, location);
}

Expr* as_value(Checker& c, const Meaning& meaning) {
  if (meaning.value) return meaning.value;
  if (meaning.functions) return function_as_value(c, *meaning.functions, meaning.location);
  if (!meaning.failed()) {
    c.error(meaning.location, "expected-value", "'{}' is {}, not a value", meaning.location.text(),
            meaning.space           ? "a namespace"
            : meaning.method_result ? "a method"
                                    : "a type");
  }
  return c.failure(meaning.location);
}

const Type* as_type(Checker& c, const Meaning& meaning) {
  if (meaning.type) return without_matrix_order(c, meaning.type);
  if (meaning.builtin_generic == "vector" || meaning.builtin_generic == "matrix") {
    return apply_builtin_generic(c, meaning.builtin_generic, {}, meaning.location);
  }
  if (meaning.generic) return apply_generic_type(c, *meaning.generic, {}, meaning.location);
  if (!meaning.builtin_generic.empty()) {
    c.error(meaning.location, "generic-arguments", "'{}' needs generic arguments", meaning.builtin_generic);
  } else if (!meaning.failed()) {
    c.error(meaning.location, "expected-type", "'{}' is not a type", meaning.location.text());
  }
  return c.types.error();
}

const Type* resolve_type(Checker& c, const syntax::Expr& source) { return as_type(c, resolve(c, source, true)); }

const Type* resolve_type_with_layout(Checker& c, const syntax::Expr& source) {
  return as_type_with_layout(c, resolve(c, source, true));
}

const Type* resolve_generic_argument(Checker& c, const syntax::Expr& source) {
  Meaning meaning = resolve_meaning(c, source);
  if (!meaning.value) return as_type_with_layout(c, meaning);
  if (!meaning.value->is(ExprKind::Expand)) return require_constant(c, meaning.value);
  return make_type(c, {TypeKind::Expand, {require_constant(c, meaning.value->operands[0]), meaning.value->term}});
}

}  // namespace ombre::check
