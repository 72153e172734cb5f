#include "check/modifiers.h"

#include <unordered_set>

namespace ombre::check {
namespace {

using syntax::Modifier;

struct Conflict {
  Modifier first;
  Modifier second;
  std::string_view both;
};

constexpr Conflict conflicts[] = {
    {Modifier::Public, Modifier::Internal, "'public' and 'internal'"},
    {Modifier::Public, Modifier::Private, "'public' and 'private'"},
    {Modifier::Internal, Modifier::Private, "'internal' and 'private'"},
    {Modifier::Static, Modifier::Uniform, "'static' and 'uniform'"},
    {Modifier::Ref, Modifier::Out, "'__ref' and 'out'"},
    {Modifier::ConstRef, Modifier::Out, "'__constref' and 'out'"},
};

bool is_member(const Decl& decl) { return isa<TypeDecl, Property>(decl.parent); }

void check_placement(Checker& c, const Decl& decl) {
  auto* variable = dyn_cast<Variable>(&decl);
  auto has_role = [&](VariableRole role) { return variable && variable->role == role; };
  auto allow = [&](Modifier modifier, std::string_view word, bool is_allowed, std::string_view where) {
    if (decl.has(modifier) && !is_allowed)
      c.error(decl.location, "misplaced-modifier", "'{}' is only for {}", word, where);
  };
  allow(Modifier::GroupShared, "groupshared", has_role(VariableRole::Global) || has_role(VariableRole::Parameter),
        "variables and parameters");
  allow(Modifier::Uniform, "uniform", !has_role(VariableRole::Local), "parameters, fields and global variables");
  allow(Modifier::Out, "out", variable && !has_role(VariableRole::Local), "parameters");
  allow(Modifier::Dyn, "dyn", variable || isa<Function>(decl) || decl.kind == DeclKind::Interface,
        "interfaces and their values");
  allow(Modifier::Inline, "inline", !variable, "functions");
  allow(Modifier::Override, "override", is_member(decl), "the members of a type");
  if (const syntax::Attribute* attribute = decl.attribute("DerivativeMember");
      attribute && !has_role(VariableRole::Field)) {
    c.error(attribute->name.location, "misplaced-attribute", "[DerivativeMember] is only for the fields of a struct");
  }
  if (const syntax::Attribute* attribute = decl.attribute("nonmutating")) {
    auto* function = dyn_cast<Function>(&decl);
    if (!function || function->is_accessor()) return;
    c.error(attribute->name.location, "misplaced-attribute", "[nonmutating] is only for accessors");
  }
}

void check_visibility(Checker& c, const Decl& decl) {
  if (decl.has(Modifier::Private) && !is_member(decl)) {
    c.error(decl.location, "invalid-visibility", "'{}' cannot be private, as it is not a member of a type", decl.name)
        .help("'internal' hides it from other modules");
  } else if (decl.has(Modifier::Private) && decl.is_requirement()) {
    c.error(decl.location, "invalid-visibility", "the requirement '{}' cannot be private", decl.name);
  } else if (decl.has(Modifier::Public) && is_member(decl) && decl.parent->kind != DeclKind::Extension &&
             decl.parent->visibility != Visibility::Public) {
    c.error(decl.location, "invalid-visibility", "'{}' is public, but '{}' around it is not", decl.name,
            decl.parent->name);
  }
}

/// Other modules can reach it: it and the types around it are public.
bool is_exposed(const Decl& decl) {
  if (decl.visibility != Visibility::Public || isa<Function>(decl.parent)) return false;
  if (decl.parent->kind == DeclKind::Extension) return decl.has(Modifier::Public);
  return isa<Namespace>(decl.parent) || is_exposed(*decl.parent);
}

const Decl* find_hidden(const Type* type, std::unordered_set<const Type*>& visited) {
  if (!visited.insert(type).second) return nullptr;
  if (type->decl && isa<TypeDecl>(type->decl) && type->decl->visibility != Visibility::Public) return type->decl;
  for (const Type* argument : type->arguments) {
    if (const Decl* hidden = find_hidden(argument, visited)) return hidden;
  }
  return nullptr;
}

}  // namespace

void check_modifiers(Checker& c, Decl& decl) {
  for (const Conflict& conflict : conflicts) {
    if (decl.has(conflict.first) && decl.has(conflict.second)) {
      c.error(decl.location, "conflicting-modifiers", "'{}' cannot be both {}", decl.name, conflict.both);
    }
  }
  check_placement(c, decl);
  check_visibility(c, decl);
}

void check_exposed_type(Checker& c, const Decl& decl, const Type* type) {
  if (decl.module->is_legacy || !is_exposed(decl)) return;
  std::unordered_set<const Type*> visited;
  if (const Decl* hidden = find_hidden(type, visited)) {
    c.error(decl.location, "invalid-visibility", "'{}' is public, but uses '{}', which is not", decl.name, hidden->name)
        .note(hidden->location, "it is declared here");
  }
}

}  // namespace ombre::check
