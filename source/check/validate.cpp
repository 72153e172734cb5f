#include "check/validate.h"

#include <algorithm>
#include <unordered_map>

#include "check/attributes.h"
#include "check/conformance.h"
#include "check/constants.h"
#include "check/derivative_calls.h"
#include "check/derivative_rules.h"
#include "check/dynamic_interfaces.h"
#include "check/entry_points.h"
#include "check/layout.h"
#include "check/modifiers.h"
#include "check/redeclarations.h"
#include "check/requirements.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

using syntax::Modifier;
using typed::Storage;

struct ValidationMemory {
  /// The structs that have been searched for themselves.
  std::unordered_map<const Type*, Progress> searched;
};

void check_default(Checker& c, Decl& decl, GenericParameter& parameter) {
  const Type* fallback = default_of(c, parameter);
  // Slang leaves a function's default to its calls.
  if (!fallback || fallback->has_error || isa<Function>(decl)) return;
  for (const Constraint& constraint : constraints_of(c, decl)) {
    bool applies = constraint.relation == Constraint::Relation::Conforms && constraint.subject == parameter.type;
    if (!applies || constraint.is_optional || constraint.bound->is_generic) continue;
    if (conforms(c, fallback, constraint.bound)) continue;
    c.error(parameter.location, "unmet-constraint", "the default '{}' does not conform to '{}'", to_string(fallback),
            to_string(constraint.bound));
  }
}

void check_generics(Checker& c, Decl& decl) {
  for (const Constraint& constraint : constraints_of(c, decl)) {
    const Type* subject = constraint.subject;
    if (constraint.relation != Constraint::Relation::Conforms || subject->is_generic || subject->has_error) continue;
    c.error(constraint.location, "invalid-constraint",
            "'{}' does not depend on a generic parameter, so it cannot be constrained", to_string(subject));
  }
  bool follows_pack = false;
  for (GenericParameter* parameter : decl.own_generics()) {
    if (!parameter->syntax) continue;
    if (parameter->is_value) value_type_of(c, *parameter);
    check_default(c, decl, *parameter);
    if (follows_pack && !parameter->is_pack) {
      c.error(parameter->location, "invalid-generic-parameter", "'{}' cannot come after a pack", parameter->name);
    }
    follows_pack |= parameter->is_pack;
  }
}

/// Reports a struct that holds itself, directly or through a buffer. `buffer` is the last field on the way that is one.
void search_for_itself(Checker& c, const Type* type, Variable* buffer) {
  if (type->is(TypeKind::Array) || type->is(TypeKind::Tuple) || is_handle(type)) {
    for (const Type* part : type->arguments) search_for_itself(c, part, buffer);
    return;
  }
  if (!type->is(TypeKind::Struct)) return;
  Progress& progress = c.memory<ValidationMemory>().searched[type];
  if (progress == Progress::Resolving && buffer && c.is_known(type_of(c, *buffer), "Ptr")) {
    c.unsupported(buffer->location, "a struct that points to itself");
  } else if (progress == Progress::Resolving) {
    c.error(buffer ? buffer->location : type->decl->location, "recursive-type", "'{}' contains itself{}",
            to_string(type), buffer ? ", through a buffer" : "");
  }
  if (progress != Progress::Unresolved) return;
  progress = Progress::Resolving;
  Nesting nesting(c, type->decl->location);
  for (Variable* field : fields_of(c, type)) {
    const Type* part = field_type(c, type, *field);
    search_for_itself(c, part, is_handle(part) ? field : buffer);
  }
  progress = Progress::Resolved;
}

void check_any_value_size(Checker& c, TypeDecl& decl, const Type* self) {
  for (const TypeDecl::Base& base : decl.bases) {
    for (const Attribute& attribute : attributes_of(c, *base.interface->decl)) {
      if (attribute.name != "anyvaluesize") continue;
      std::optional<Layout> layout = natural_layout(c, self);
      const Type* limit = attribute.arguments.front().term;
      if (!layout || !limit->is(TypeKind::Integer) || layout->size <= limit->value) continue;
      c.error(decl.location, "too-large", "'{}' takes {} bytes, but [anyValueSize] on '{}' allows {}", to_string(self),
              layout->size, to_string(base.interface), limit->value);
    }
  }
}

void check_extension_parameters(Checker& c, TypeDecl& extension, const Type* extended) {
  if (extended->is_abstract() && constraints_on(c, extended).empty()) {
    c.error(extension.location, "invalid-extension", "an extension of every type needs a constraint")
        .help(fmt::format("write 'extension<{0} : IName> {0}'", to_string(extended)));
  }
  for (GenericParameter* parameter : extension.own_generics()) {
    auto mentions = [&](const Type* type) {
      return find_part(type, [&](const Type* part) { return part == parameter->type; }) != nullptr;
    };
    auto settles = [&](const Constraint& constraint) { return mentions(constraint.bound); };
    const std::vector<Constraint>& constraints = constraints_of(c, extension);
    if (mentions(extended) || std::any_of(constraints.begin(), constraints.end(), settles)) continue;
    c.error(parameter->location, "invalid-extension", "'{}' does not follow from the extended type '{}'",
            parameter->name, to_string(extended));
  }
}

/// An array with no length, or a struct that ends in one.
bool is_unsized(Checker& c, const Type* type) {
  for (std::set<const Decl*> seen;
       type->is(TypeKind::Struct) && seen.insert(type->decl).second && !fields_of(c, type).empty();) {
    type = field_type(c, type, *fields_of(c, type).back());
  }
  return type->is_unsized_array();
}

/// The interfaces of the built-in numbers, which intrinsics rely on, are the only ones that declaring does not grant.
void check_sealed_bases(Checker& c, TypeDecl& decl, const Type* self) {
  for (const TypeDecl::Base& base : decl.bases) {
    for (const Type* inherited : with_inherited(c, base.interface, self)) {
      if (!inherited->decl->is_in_prelude() || !inherited->decl->name.starts_with("__")) continue;
      if (conforms(c, self, inherited)) continue;
      c.error(base.location, "invalid-base", "'{}' cannot be made to conform to '{}'", to_string(self),
              to_string(inherited))
          .help("that is for the built-in types; use 'IFloat', 'IInteger' or 'IArithmetic'");
      break;
    }
  }
}

void check_type(Checker& c, TypeDecl& decl) {
  with_bases(c, decl);
  const Type* self = self_type(c, decl);
  if (self->has_error) return;
  auto* source = dyn_cast_or_null<syntax::AggregateDecl>(decl.syntax);
  if (decl.kind == DeclKind::Struct) search_for_itself(c, self, nullptr);
  if (decl.kind == DeclKind::Extension) check_extension_parameters(c, decl, self);
  check_dynamic_interface_rules(c, decl);
  for (Decl* member : decl.members) validate_decl(c, *member);
  for (Variable* field : decl.fields) {
    if (field == decl.fields.back() || !is_unsized(c, type_of(c, *field))) continue;
    c.error(field->location, "unsized-array", "only the last field of a struct may be an array with no length");
  }
  if (decl.kind == DeclKind::Interface || (source && !source->has_body)) return;
  check_sealed_bases(c, decl, self);
  check_conformances(c, decl);
  if (!c.diagnostics.has_errors()) check_any_value_size(c, decl, self);
}

void check_constant_requirement(Checker& c, Variable& variable, const Type* type, bool is_initialized) {
  if (variable.is_mutable) {
    c.error(variable.location, "invalid-requirement", "a variable that an interface requires must be 'static const'");
  } else if (is_initialized) {
    c.error(variable.location, "invalid-requirement", "the requirement '{}' cannot have an initializer", variable.name);
  } else if (!type->is_integral() && !type->is(TypeKind::Enum) && !type->is_generic && !type->has_error) {
    c.error(variable.location, "invalid-requirement",
            "a constant that an interface requires must be an integer or a bool");
  }
}

void check_constant(Checker& c, Variable& variable) {
  const Expr* initializer = initializer_of(c, variable);
  if (!initializer && !variable.has(Modifier::Extern)) {
    c.error(variable.location, "missing-initializer", "the constant '{}' needs a value", variable.name);
  }
  if (!initializer || initializer->failed() || isa<Function>(variable.parent)) return;
  if (const Expr* part = find_runtime_part(c, initializer)) {
    c.error(variable.location, "not-constant", "the value of the constant '{}' is not known at compile time",
            variable.name)
        .note(part->location, "this is known only at run time")
        .help("drop 'const' to compute it when the shader starts");
  }
}

void check_specialization_constant(Checker& c, Variable& variable, const Type* type) {
  if (variable.has(Modifier::Static)) {
    c.error(variable.location, "invalid-specialization", "a specialization constant cannot be 'static'");
  } else if (variable.attribute("vk_push_constant") || variable.attribute("push_constant")) {
    c.error(variable.location, "invalid-specialization", "a specialization constant cannot also be a push constant");
  } else if (!type->is(TypeKind::Scalar) && !type->is(TypeKind::Enum) && !type->has_error) {
    c.error(variable.location, "invalid-specialization", "a specialization constant must be a scalar");
  }
}

void check_variable(Checker& c, Variable& variable) {
  const Type* type = type_of(c, variable);
  if (isa<syntax::BufferDecl>(variable.syntax)) return check_type(c, *cast<TypeDecl>(type->element()->decl));
  if (!variable.is_local()) initializer_of(c, variable);
  auto* source = dyn_cast<syntax::VariableDecl>(variable.syntax);
  if (!source) return;
  check_exposed_type(c, variable, type);
  if (variable.is_requirement()) return check_constant_requirement(c, variable, type, source->initializer);
  bool is_global = isa<Namespace>(variable.parent) && !variable.has(Modifier::Static) &&
                   !variable.has(Modifier::Extern) && !variable.has(Modifier::Export);
  if (is_global && source->initializer && variable.storage == Storage::Uniform &&
      (variable.has(Modifier::Const) || variable.has(Modifier::Uniform))) {
    c.error(variable.location, "invalid-initializer", "'{}' is a shader parameter, so it cannot have an initializer",
            variable.name)
        .help("for a constant, write 'static const'");
  }
  if (source->bit_width && variable.role != VariableRole::Field)
    c.error(variable.location, "invalid-bit-field", "only a field that is not static can be a bit field");
  if (variable.storage == Storage::Constant) check_constant(c, variable);
  if (variable.storage == Storage::Specialization) check_specialization_constant(c, variable, type);
  if (variable.storage == Storage::GroupShared && source->initializer) {
    c.error(variable.location, "invalid-initializer", "'{}' is groupshared, so it cannot have an initializer",
            variable.name)
        .help("let one thread write it, then call GroupMemoryBarrierWithGroupSync()");
  }
  if (variable.storage == Storage::Static && isa<Namespace>(variable.parent) && is_handle(type)) {
    c.error(variable.location, "invalid-static", "a static variable cannot be a '{}'", to_string(type))
        .help("drop 'static', so that the host supplies it");
  }
  bool needs_length = variable.role != VariableRole::Field && variable.storage != Storage::Uniform;
  if (needs_length && is_unsized(c, type) && !source->initializer) {
    c.error(variable.location, "unsized-array", "'{}' has no size, as it is or ends in an array with no length",
            variable.name);
  }
}

void check_parameters(Checker& c, Function& function) {
  bool follows_default = false;
  std::map<std::string_view, Location> names;
  for (Variable* parameter : function.parameters) {
    check_exposed_type(c, function, parameter->type);
    auto* source = dyn_cast_or_null<syntax::ParameterDecl>(parameter->syntax);
    if (!source) continue;
    check_modifiers(c, *parameter);
    attributes_of(c, *parameter);
    if (auto [first, is_new] = names.emplace(parameter->name, parameter->location); !is_new && !first->first.empty()) {
      c.error(parameter->location, "redeclaration", "'{}' is already declared here", parameter->name)
          .note(first->second, "the first declaration");
    }
    if (source->default_value && parameter->direction != Direction::In) {
      c.error(parameter->location, "invalid-default", "an 'out' or 'inout' parameter cannot have a default");
    } else if (source->default_value) {
      initializer_of(c, *parameter);
    } else if (follows_default && !function.is_accessor() && !parameter->type->is_pack()) {
      c.error(parameter->location, "invalid-default", "'{}' needs a default, as it follows a parameter with one",
              parameter->name);
    }
    follows_default |= source->default_value != nullptr;
  }
}

void check_function(Checker& c, Function& function) {
  with_signature(c, function);
  check_parameters(c, function);
  check_exposed_type(c, function, function.result);
  if (function.attribute("NoDiscard") && function.result->is(TypeKind::Void)) {
    c.error(function.location, "misplaced-attribute", "'{}' returns nothing, so [NoDiscard] does not apply",
            function.name);
  }
  if (function.is_requirement() && function.has(Modifier::Override)) {
    c.error(function.location, "invalid-override", "a requirement cannot override another");
  }
  if (function.is_requirement() && function.role == Function::Role::Constructor && function.has_body()) {
    c.error(function.location, "invalid-requirement", "a constructor that an interface requires cannot have a body");
  }
  check_rule_attributes(c, function);
  body_of(c, function);
  std::string stage = declared_stage(c, function);
  if (!stage.empty() && function.generics.empty()) check_entry_point(c, {&function}, stage);
}

void check_property(Checker& c, Property& property) {
  check_exposed_type(c, property, type_of(c, property));
  auto& source = cast<syntax::PropertyDecl>(*property.syntax);
  for (Function* accessor : {property.getter, property.setter == property.getter ? nullptr : property.setter}) {
    if (!accessor) continue;
    validate_decl(c, *accessor);
    if (!property.is_requirement() || !accessor->has_body()) continue;
    auto lacks_body = [](const syntax::FunctionDecl* other) { return !other->body; };
    if (std::any_of(source.accessors.begin(), source.accessors.end(), lacks_body)) {
      c.error(accessor->location, "invalid-requirement",
              "in an interface, all accessors have a default body or none does");
    }
  }
}

}  // namespace

void validate_decl(Checker& c, Decl& decl) {
  if (!decl.syntax) return;
  Enter enter(c, decl);
  link_redeclarations(c, decl);
  check_modifiers(c, decl);
  check_generics(c, decl);
  attributes_of(c, decl);
  if (auto* type = dyn_cast<TypeDecl>(&decl)) return check_type(c, *type);
  if (auto* variable = dyn_cast<Variable>(&decl)) return check_variable(c, *variable);
  if (auto* function = dyn_cast<Function>(&decl)) return check_function(c, *function);
  if (auto* property = dyn_cast<Property>(&decl)) return check_property(c, *property);
  if (auto* alias = dyn_cast<Alias>(&decl)) return check_exposed_type(c, decl, target_of(c, *alias));
  if (auto* use = dyn_cast<Using>(&decl)) target_of(c, *use);
}

void validate_modules(Checker& c) {
  for (auto step : {link_redeclarations, validate_decl}) {
    for (Module& module : c.modules) {
      if (module.is_prelude) continue;
      for (Decl* decl : module.decls) step(c, *decl);
    }
  }
  if (!c.diagnostics.has_errors()) check_derivative_calls(c);
}

}  // namespace ombre::check
