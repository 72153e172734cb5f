#include "check/signatures.h"

#include <algorithm>
#include <unordered_set>

#include "check/constants.h"
#include "check/conversion.h"
#include "check/declare.h"
#include "check/differentials.h"
#include "check/expressions.h"
#include "check/matrix_layouts.h"
#include "check/names.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using syntax::Modifier;
using Relation = Constraint::Relation;

/// Runs `resolve` inside `decl` the first time. Returns false if that run is still under way, which means a cycle.
template <class Resolve>
bool once(Checker& c, Decl& decl, Progress& progress, const Resolve& resolve) {
  if (progress != Progress::Unresolved) return progress == Progress::Resolved;
  progress = Progress::Resolving;
  Enter enter(c, decl);
  resolve();
  progress = Progress::Resolved;
  return true;
}

const Type* report_cycle(Checker& c, const Decl& decl) {
  Override<std::vector<Diagnostic>*> report_at_once(c.context.held_errors, nullptr);
  c.error(decl.location, "cyclic-definition", "'{}' depends on itself", decl.name);
  return c.types.error();
}

bool says_no_diff(const syntax::Expr* type) {
  auto* modified = dyn_cast_or_null<syntax::ModifiedType>(type);
  return modified && modified->modifiers.has(Modifier::NoDiff);
}

void add_conformance(Checker& c, Decl& decl, const Type* subject, const syntax::Expr& source, bool is_optional) {
  for (const Type* bound : conjuncts(resolve_type(c, source))) {
    if (bound->is(TypeKind::Interface)) {
      decl.constraints.push_back({Relation::Conforms, subject, bound, is_optional, source.location});
    } else if (!bound->has_error) {
      Diagnostic& error = c.error(source.location, "invalid-constraint",
                                  "'{}' is not an interface, so it cannot be a constraint", to_string(bound));
      if (bound->is(TypeKind::Scalar)) {
        error.help(fmt::format("for a value parameter, write 'let {} : {}'", to_string(subject), to_string(bound)));
      }
    }
  }
}

void add_constraint(Checker& c, Decl& decl, const syntax::Constraint& source) {
  const Type* subject = resolve_generic_argument(c, *source.subject);
  Location location = source.subject->location;
  if (source.relation == Relation::Conforms)
    return add_conformance(c, decl, subject, *source.bound, source.is_optional);
  const Type* bound = source.bound ? resolve_generic_argument(c, *source.bound) : subject;
  if (subject->has_error || bound->has_error) return;
  const Type* pack = subject->is(TypeKind::CountOf) ? subject->element() : subject;
  bool is_about_pack = source.relation == Relation::NonEmpty || subject->is(TypeKind::CountOf);
  if (is_about_pack &&
      (!pack->is(TypeKind::Parameter) || !pack->is_pack() || pack->decl->parent != &decl || source.is_optional)) {
    c.error(location, "invalid-constraint",
            "this constraint must be on a pack parameter of '{}', and cannot be optional", decl.name);
  } else if (source.relation == Relation::Equals &&
             (subject->is_value() != bound->is_value() || (subject->is_value() && !is_about_pack))) {
    c.error(location, "invalid-constraint", "a constraint on a value must have the form 'countof(Pack) == count'");
  } else {
    decl.constraints.push_back({source.relation, subject, bound, source.is_optional, location});
  }
}

/// A generic parameter in `type` whose index is `first` or more; null if there is none.
const Type* later_parameter(const Type* type, size_t first) {
  return find_part(type, [&](const Type* part) {
    return part->is(TypeKind::Parameter) && cast<GenericParameter>(part->decl)->index >= first;
  });
}

void resolve_constraints(Checker& c, Decl& decl) {
  if (isa<AssociatedType>(decl)) {
    auto& source = cast<syntax::AssociatedTypeDecl>(*decl.syntax);
    const Type* self = c.types.get({TypeKind::Associated, identity_arguments(decl), &decl});
    for (const syntax::Expr* base : source.bases) add_conformance(c, decl, self, *base, false);
    for (const syntax::Constraint& constraint : source.constraints) add_constraint(c, decl, constraint);
    return;
  }
  for (GenericParameter* parameter : decl.own_generics()) {
    const syntax::Expr* bound = cast<syntax::GenericParameterDecl>(parameter->syntax)->type;
    if (!bound || parameter->is_value) continue;
    size_t known = decl.constraints.size();
    add_conformance(c, decl, parameter->type, *bound, false);
    const Type* later = known < decl.constraints.size()
                            ? later_parameter(decl.constraints.back().bound, parameter->index + 1)
                            : nullptr;
    if (later) {
      c.error(bound->location, "invalid-constraint", "the constraint on '{}' uses '{}', which comes after it",
              parameter->name, to_string(later))
          .help("reorder the parameters, or move the constraint to a 'where' clause");
    }
  }
  for (const syntax::Constraint& constraint : decl.generic_syntax->constraints) add_constraint(c, decl, constraint);
}

bool derives_from(const TypeDecl& decl, const TypeDecl& ancestor) {
  std::unordered_set<const TypeDecl*> seen;
  for (std::vector<const TypeDecl*> pending = {&decl}; !pending.empty();) {
    const TypeDecl* next = pending.back();
    pending.pop_back();
    if (next == &ancestor) return true;
    if (!seen.insert(next).second) continue;
    if (next->kind != DeclKind::Struct) {
      for (const TypeDecl::Base& base : next->bases) pending.push_back(cast<TypeDecl>(base.interface->decl));
    } else if (next->underlying) {
      pending.push_back(cast<TypeDecl>(next->underlying->decl));
    }
  }
  return false;
}

void add_base_struct(Checker& c, TypeDecl& decl, const Type* base, Location location) {
  decl.underlying = base;
  add_field(c, decl, "__base", base, location).is_base = true;
  std::rotate(decl.fields.begin(), decl.fields.end() - 1, decl.fields.end());
  for (uint32_t i = 0; i < decl.fields.size(); ++i) decl.fields[i]->index = i;
}

void add_base(Checker& c, TypeDecl& decl, const Type* base, Location location, bool is_first) {
  if (base->has_error) return;
  if (auto* inherited = dyn_cast_or_null<TypeDecl>(base->decl); inherited && inherited->kind == decl.kind) {
    if (derives_from(with_bases(c, *inherited), decl)) return void(report_cycle(c, decl));
  }
  if (base->is(TypeKind::Interface)) {
    decl.bases.push_back({base, location});
  } else if (is_first && decl.kind == DeclKind::Struct && base->is(TypeKind::Struct)) {
    if (decl.module->language_version >= 2026) {
      c.error(location, "invalid-base", "from language version 2026 on, a struct cannot inherit from a struct")
          .help("make the base a field");
    }
    add_base_struct(c, decl, base, location);
  } else if (is_first && decl.kind == DeclKind::Enum && base->is_integral()) {
    decl.underlying = base;
  } else {
    c.error(location, "invalid-base", "'{}' cannot inherit from '{}'", decl.name, to_string(base))
        .help("list interfaces here; the first base of a struct may be a struct, and that of an enum an integer type");
  }
}

/// The definition that another module gives with `export`, for an `extern` declaration.
Decl* exported_counterpart(Decl& decl) {
  auto* space = dyn_cast<Namespace>(decl.parent);
  if (!space || !decl.has(Modifier::Extern)) return nullptr;
  for (Decl* other : space->members[decl.name]) {
    if (other->has(Modifier::Export)) return other;
  }
  return nullptr;
}

Expr* enum_case_value(Checker& c, Variable& member) {
  auto& owner = cast<TypeDecl>(*member.parent);
  const Type* type = self_type(c, owner);
  const Type* term = nullptr;
  if (const syntax::Expr* source = cast<syntax::EnumCaseDecl>(member.syntax)->value) {
    term = require_constant(c, convert(c, decay(c, check_expr(c, *source)), underlying_type(c, type)));
  } else if (member.index == 0) {
    term = c.types.integer(owner.attribute("Flags") ? 1 : 0);
  } else {
    // Earlier cases go first, so that a long enum does not nest.
    uint32_t first = member.index - 1;
    auto at = [&](uint32_t index) -> Variable& { return cast<Variable>(*owner.members[index]); };
    while (first > 0 && at(first).initializer_progress == Progress::Unresolved) --first;
    for (; first < member.index; ++first) term = require_constant(c, initializer_of(c, at(first)));
    bool doubles = owner.attribute("Flags") && term != c.types.integer(0);
    term = make_operation(c, doubles ? Operator::Shl : Operator::Add, {term, c.types.integer(1)});
  }
  return c.integer(type, term, member.location);
}

/// The type that the source gives, which is null or an unsized array if the initializer is to complete it.
void resolve_declared_type(Checker& c, Variable& variable) {
  if (variable.role == VariableRole::EnumCase) {
    variable.type = self_type(c, cast<TypeDecl>(*variable.parent));
    return;
  }
  auto& source = cast<syntax::VariableDecl>(*variable.syntax);
  variable.is_no_diff |= says_no_diff(source.type);
  const Type* type = source.type ? resolve_variable_type(c, variable, *source.type) : nullptr;
  if (source.initializer && (!type || type->is_unsized_array())) {
    variable.initializer = check_initializer(c, *source.initializer, type);
    variable.initializer_progress = Progress::Resolved;
    type = variable.initializer->type;
  }
  variable.type = require_variable_type(c, type, variable);
  if (!source.bit_width) return;
  const Type* width = require_constant(c, check_expr(c, *source.bit_width));
  bool is_integral = variable.type->is(TypeKind::Scalar) && is_integer(variable.type->scalar);
  if (is_integral && width->is(TypeKind::Integer) && width->value >= 0 && width->value <= 8 * byte_size(type->scalar)) {
    variable.bit_width = width->value;
  } else if (!width->has_error) {
    c.error(variable.location, "invalid-bit-field", "'{}' cannot be a bit field of {} bits", to_string(variable.type),
            to_string(width));
  }
}

void resolve_self(Checker& c, Function& function) {
  bool is_constructor = function.role == Function::Role::Constructor;
  if (!is_constructor && !takes_this(function)) return;
  bool is_mutating = function.attribute("mutating") || function.attribute("__ref") ||
                     (function.role == Function::Role::Setter && !function.attribute("nonmutating"));
  const Type* type = self_type(c, *enclosing_type(&function));
  function.self = make_parameter(c, function, "this", type, is_mutating ? Direction::InOut : Direction::In);
  function.self->is_mutable = is_mutating || is_constructor;
  function.self->is_no_diff = function.attribute("NoDiffThis") || function.parent->attribute("NoDiffThis");
  if (is_constructor) function.self->role = VariableRole::Local;
}

void resolve_accessor(Checker& c, Function& accessor) {
  auto& property = cast<Property>(*accessor.parent);
  for (const syntax::ParameterDecl* source : cast<syntax::PropertyDecl>(property.syntax)->parameters) {
    accessor.parameters.push_back(declare_parameter(c, accessor, *source));
  }
  accessor.result = type_of(c, property);
  accessor.is_result_no_diff = property.is_no_diff;
  ArrayRef<const syntax::ParameterDecl*> written;
  if (accessor.source()) written = accessor.source()->parameters;
  bool is_setter = accessor.role == Function::Role::Setter;
  if (written.size() > (is_setter ? 1u : 0u)) {
    c.error(written.back()->location, "invalid-accessor", "too many parameters for '{}'", accessor.name);
  }
  if (!is_setter) return;
  Variable* value = written.empty() ? make_parameter(c, accessor, "newValue", accessor.result, Direction::In)
                                    : declare_parameter(c, accessor, *written.front());
  if (value->type != accessor.result && !value->type->has_error && !accessor.result->has_error) {
    c.error(value->location, "invalid-accessor", "the setter's parameter must have the type '{}'",
            to_string(accessor.result));
  }
  value->is_no_diff |= property.is_no_diff;
  accessor.parameters.push_back(value);
  accessor.result = c.types.void_type();
}

void resolve_signature(Checker& c, Function& function) {
  constraints_of(c, function);
  resolve_self(c, function);
  if (function.is_accessor()) return resolve_accessor(c, function);
  const syntax::FunctionDecl& source = *function.source();
  for (const syntax::ParameterDecl* parameter : source.parameters) {
    function.parameters.push_back(declare_parameter(c, function, *parameter));
  }
  function.result = function.role == Function::Role::Constructor ? function.self->type
                    : source.result                              ? resolve_type(c, *source.result)
                                                                 : c.types.void_type();
  function.is_result_no_diff = function.has(Modifier::NoDiff) || says_no_diff(source.result);
  if (source.error_type) function.error_type = resolve_type(c, *source.error_type);
}

Signature primal_signature(Checker& c, Function& function, const Arguments& arguments) {
  with_signature(c, function);
  Substitution substitution(function, arguments);
  Signature signature{.has_self = takes_this(function)};
  auto add = [&](Variable* variable) {
    const Type* type = substitute(c, variable->type, substitution);
    auto* source = dyn_cast_or_null<syntax::ParameterDecl>(variable->syntax);
    for (const Type* element : type->is(TypeKind::Pack) ? type->arguments : Arguments{type}) {
      element = without_matrix_order(c, element);
      Tracking tracking = tracking_in(c, function, variable->type, element, variable->is_no_diff);
      signature.parameters.push_back(
          {element, variable->direction, tracking, variable, source && source->default_value});
    }
  };
  if (signature.has_self) add(function.self);
  for (Variable* parameter : function.parameters) add(parameter);
  signature.result = substitute(c, function.result, substitution);
  signature.result_tracking = tracking_in(c, function, function.result, signature.result, function.is_result_no_diff);
  if (function.error_type) signature.error_type = substitute(c, function.error_type, substitution);
  return signature;
}

}  // namespace

const std::vector<Constraint>& constraints_of(Checker& c, Decl& decl) {
  if (decl.generic_syntax || isa<AssociatedType>(decl)) {
    once(c, decl, decl.constraints_progress, [&] { resolve_constraints(c, decl); });
  }
  return decl.constraints;
}

const Type* value_type_of(Checker& c, GenericParameter& parameter) {
  bool is_resolved = once(c, *parameter.parent, parameter.progress, [&] {
    const syntax::Expr* source = cast<syntax::GenericParameterDecl>(parameter.syntax)->type;
    const Type* type = parameter.value_type = source ? resolve_type(c, *source) : c.types.i32();
    bool is_integral = type->is(TypeKind::Enum) || type->is_integral();
    if (!source || !(is_integral || type->has_error || type->is(TypeKind::Parameter))) {
      c.error(parameter.location, "invalid-generic-parameter",
              "the generic value '{}' needs an integer, bool or enum type", parameter.name);
      parameter.value_type = c.types.error();
    }
  });
  return is_resolved ? parameter.value_type : report_cycle(c, parameter);
}

const Type* default_of(Checker& c, GenericParameter& parameter) {
  auto* source = dyn_cast_or_null<syntax::GenericParameterDecl>(parameter.syntax);
  if (!source || !source->default_value) return nullptr;
  bool is_resolved = once(c, *parameter.parent, parameter.constraints_progress, [&] {
    parameter.default_value = resolve_generic_argument(c, *source->default_value);
    if (const Type* later = later_parameter(parameter.default_value, parameter.index)) {
      c.error(source->default_value->location, "invalid-generic-parameter",
              "the default of '{}' may use only earlier parameters, not '{}'", parameter.name, to_string(later));
      parameter.default_value = c.types.error();
    }
  });
  return is_resolved ? parameter.default_value : report_cycle(c, parameter);
}

TypeDecl& with_bases(Checker& c, TypeDecl& decl) {
  once(c, decl, decl.progress, [&] {
    auto* enumeration = dyn_cast<syntax::EnumDecl>(decl.syntax);
    auto& sources = enumeration ? enumeration->bases : cast<syntax::AggregateDecl>(decl.syntax)->bases;
    if (enumeration) decl.underlying = c.types.i32();
    for (const syntax::Expr* source : sources) {
      for (const Type* base : conjuncts(resolve_type(c, *source))) {
        add_base(c, decl, base, source->location, source == sources.front());
      }
    }
  });
  return decl;
}

const Type* self_type(Checker& c, TypeDecl& decl) {
  if (decl.this_parameter) return decl.this_parameter->type;
  if (decl.kind != DeclKind::Extension) {
    return c.types.get(
        {decl.kind == DeclKind::Enum ? TypeKind::Enum : TypeKind::Struct, identity_arguments(decl), &decl});
  }
  bool is_resolved = once(c, decl, decl.extended_progress, [&] {
    const syntax::Expr& source = *cast<syntax::AggregateDecl>(decl.syntax)->extended;
    decl.extended = resolve_type(c, source);
    if (!decl.extended->is_interface()) return;
    c.error(source.location, "invalid-extension", "an interface cannot be extended")
        .help(fmt::format("extend the types that conform to it: 'extension<T : {}> T'", to_string(decl.extended)));
    decl.extended = c.types.error();
  });
  return is_resolved ? decl.extended : c.types.error();
}

const std::vector<Variable*>& fields_of(Checker& c, const Type* structure) {
  return with_bases(c, cast<TypeDecl>(*structure->decl)).fields;
}

const Type* field_type(Checker& c, const Type* structure, Variable& field) {
  return substitute(c, type_of(c, field), {*structure->decl, structure->arguments});
}

const Type* underlying_type(Checker& c, const Type* enumeration) {
  return with_bases(c, cast<TypeDecl>(*enumeration->decl)).underlying;
}

const Type* target_of(Checker& c, Alias& alias) {
  bool is_resolved = once(c, alias, alias.progress, [&] {
    alias.target = resolve_type_with_layout(c, *alias.target_syntax);
    if (alias.syntax) alias.target = apply_layout_modifier(c, alias.target, alias.syntax->modifiers, alias.location);
  });
  return is_resolved ? alias.target : report_cycle(c, alias);
}

Namespace* target_of(Checker& c, Using& use) {
  once(c, use, use.progress, [&] {
    const syntax::Expr& source = *cast<syntax::UsingDecl>(use.syntax)->target;
    Meaning meaning = resolve_meaning(c, source);
    use.target = meaning.space;
    if (!use.target && !meaning.failed()) c.error(source.location, "expected-namespace", "this is not a namespace");
  });
  return use.target;
}

const Type* type_of(Checker& c, Variable& variable) {
  bool is_resolved = once(c, variable, variable.progress, [&] { resolve_declared_type(c, variable); });
  return is_resolved ? variable.type : report_cycle(c, variable);
}

const Type* type_of(Checker& c, Property& property) {
  bool is_resolved = once(c, property, property.progress, [&] {
    const syntax::Expr* source = cast<syntax::PropertyDecl>(property.syntax)->type;
    property.type = resolve_type(c, *source);
    property.is_no_diff = property.has(Modifier::NoDiff) || says_no_diff(source);
  });
  return is_resolved ? property.type : report_cycle(c, property);
}

Expr* initializer_of(Checker& c, Variable& variable) {
  if (auto* definition = dyn_cast_or_null<Variable>(exported_counterpart(variable))) {
    if (definition != &variable && type_of(c, *definition) == type_of(c, variable))
      return initializer_of(c, *definition);
  }
  const Type* type = type_of(c, variable);
  bool is_resolved = once(c, variable, variable.initializer_progress, [&] {
    if (variable.role == VariableRole::EnumCase) {
      variable.initializer = enum_case_value(c, variable);
      return;
    }
    auto* parameter = dyn_cast<syntax::ParameterDecl>(variable.syntax);
    auto* source = parameter ? parameter->default_value : cast<syntax::VariableDecl>(variable.syntax)->initializer;
    if (!source) return;
    variable.initializer = check_initializer(c, *source, type);
    // Folding it now finds a cycle, and keeps later folds shallow.
    if (variable.storage == typed::Storage::Constant) remember_constant(c, variable);
  });
  if (is_resolved) return variable.initializer;
  report_cycle(c, variable);
  return c.failure(variable.location);
}

Function& with_signature(Checker& c, Function& function) {
  if (!once(c, function, function.progress, [&] { resolve_signature(c, function); })) {
    report_cycle(c, function);
    c.throw_if_errors();  // Nothing can be done with half a signature.
  }
  return function;
}

Variable* make_parameter(Checker& c, Decl& owner, std::string_view name, const Type* type, Direction direction) {
  Variable* parameter = c.make_decl<Variable>(owner, name, owner.location);
  parameter->role = VariableRole::Parameter;
  parameter->type = type;
  parameter->direction = direction;
  parameter->progress = parameter->initializer_progress = Progress::Resolved;
  return parameter;
}

Variable* declare_parameter(Checker& c, Function& function, const syntax::ParameterDecl& source) {
  const syntax::Modifiers& modifiers = source.modifiers;
  bool is_out = modifiers.has(Modifier::Out);
  Direction direction = modifiers.has(Modifier::Ref) || (is_out && modifiers.has(Modifier::In)) ? Direction::InOut
                        : is_out                                                                ? Direction::Out
                                                                                                : Direction::In;
  Variable* parameter = make_parameter(c, function, source.name, nullptr, direction);
  parameter->syntax = &source;
  parameter->location = source.location;
  const Type* type = source.type ? resolve_variable_type(c, *parameter, *source.type) : nullptr;
  parameter->type = require_variable_type(c, type, *parameter);
  parameter->is_mutable = !modifiers.has(Modifier::Const) && !modifiers.has(Modifier::ConstRef);
  parameter->is_no_diff = modifiers.has(Modifier::NoDiff) || says_no_diff(source.type);
  parameter->initializer_progress = Progress::Unresolved;
  return parameter;
}

bool takes_this(const Function& function) {
  const Decl& member = *(function.is_accessor() ? function.parent : &function);
  return function.role != Function::Role::Constructor && isa<TypeDecl>(member.parent) && !member.has(Modifier::Static);
}

Signature signature_of(Checker& c, const Callee& callee) {
  Signature signature = primal_signature(c, *callee.function, callee.arguments);
  for (Derivative derivative : callee.derivatives) signature = derivative_signature(c, signature, derivative);
  return signature;
}

std::string_view prefix_of(Direction direction) {
  constexpr std::string_view prefixes[] = {"", "out ", "inout "};
  return prefixes[static_cast<int>(direction)];
}

std::string describe(Checker& c, Function& function) {
  std::string parameters;
  for (const Variable* parameter : with_signature(c, function).parameters) {
    parameters += fmt::format("{}{}{} {}", parameters.empty() ? "" : ", ", prefix_of(parameter->direction),
                              to_string(parameter->type), parameter->name);
  }
  return fmt::format("{} {}({})", to_string(function.result), qualified_name(function), parameters);
}

}  // namespace ombre::check
