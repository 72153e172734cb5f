#include "check/lookup.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

constexpr int extension_rank = 1;
constexpr int blanket_extension_rank = 2;
constexpr int base_rank = 3;
constexpr int interface_rank = 1000;

ArrayRef<Decl*> named(const NameTable& table, std::string_view name) {
  auto found = table.find(name);
  return found == table.end() ? ArrayRef<Decl*>() : ArrayRef(found->second);
}

bool is_imported(Checker& c, const Decl& decl) {
  return c.context.ignores_access || c.context.owner->module->visible.contains(decl.module);
}

void add_unique(Members& members, Member member) {
  auto is_same = [&](const Member& other) { return other.decl == member.decl && other.arguments == member.arguments; };
  if (std::none_of(members.begin(), members.end(), is_same)) members.push_back(std::move(member));
}

/// The declaration whose member this is. An unscoped enum's cases are also members of what is around the enum.
TypeDecl& holder_of(Decl& member) {
  return cast<TypeDecl>(member.parent->kind == DeclKind::Enum ? *member.parent->parent : *member.parent);
}

void add_declared(Checker& c, const Type* type, std::string_view name, int rank, bool sees_all, Members& members) {
  bool is_nominal = type->is(TypeKind::Struct) || type->is(TypeKind::Enum);
  if (is_nominal) {
    for (Decl* decl : named(cast<TypeDecl>(type->decl)->member_names, name))
      members.push_back({decl, type->arguments, rank});
  }
  for (Decl* decl : std::vector<Decl*>(named(c.extension_members, name))) {
    if (!sees_all && !is_imported(c, *decl)) continue;
    TypeDecl& extension = holder_of(*decl);
    if (std::optional<Arguments> arguments = match_extension(c, extension, type)) {
      bool is_blanket = extension.extended->is(TypeKind::Parameter);
      add_unique(members, {decl, *arguments, rank + (is_blanket ? blanket_extension_rank : extension_rank)});
    }
  }
  if (!type->is(TypeKind::Struct) || name == "__init") return;
  if (const Type* base = with_bases(c, cast<TypeDecl>(*type->decl)).underlying) {
    add_declared(c, substitute(c, base, {*type->decl, type->arguments}), name, rank + base_rank, sees_all, members);
  }
}

bool has_default(const Decl& requirement) {
  if (auto* property = dyn_cast<Property>(&requirement)) return property->getter && property->getter->has_body();
  return isa<Function>(requirement) && cast<Function>(requirement).has_body();
}

void add_requirements(Checker& c, const Type* type, std::string_view name, Members& members) {
  // On a known type, a requirement only stands for a member that the compiler supplies.
  bool is_met = !type->is_abstract() && (!members.empty() || c.context.witness_for);
  for (Decl* decl : named(c.interface_members, name)) {
    if (decl == c.context.witness_for || (is_met && !has_default(*decl))) continue;
    for (const Conformance& route : conformances(c, type, cast<TypeDecl>(*decl->parent))) {
      Arguments arguments = route.interface->arguments;
      arguments.push_back(type);
      int rank = type->is_abstract() && !route.declarer ? 0 : interface_rank;
      members.push_back({.decl = decl, .arguments = arguments, .rank = rank, .is_optional = route.is_optional});
    }
  }
}

void sort_by_rank(Members& members) {
  std::stable_sort(members.begin(), members.end(), [](auto& a, auto& b) { return a.rank < b.rank; });
}

void add_from_namespace(Checker& c, Namespace& space, std::string_view name, std::set<Namespace*>& seen,
                        Members& members);

void add_from_usings(Checker& c, ArrayRef<Using*> usings, std::string_view name, std::set<Namespace*>& seen,
                     Members& members) {
  for (Using* use : usings) {
    // One at the top of a file is for that module alone.
    if (use->parent == &c.root ? use->module != c.context.owner->module : !is_imported(c, *use)) continue;
    if (Namespace* target = target_of(c, *use)) add_from_namespace(c, *target, name, seen, members);
  }
}

void add_from_namespace(Checker& c, Namespace& space, std::string_view name, std::set<Namespace*>& seen,
                        Members& members) {
  if (!seen.insert(&space).second) return;
  for (Decl* decl : named(space.members, name)) {
    bool is_export = decl->has(syntax::Modifier::Export) && named(space.members, name).size() > 1;
    if (isa<Namespace>(decl) || is_export || is_imported(c, *decl)) members.push_back({decl});
  }
  add_from_usings(c, space.usings, name, seen, members);
}

Members lookup_in_scope(Checker& c, Scope& scope, std::string_view name) {
  if (auto* space = dyn_cast_or_null<Namespace>(scope.owner)) return lookup_in(c, *space, name);
  Members members;
  if (auto* type = dyn_cast_or_null<TypeDecl>(scope.owner)) {
    members = lookup_members(c, self_type(c, *type), name);
    for (Member& member : members) member.through = type;
    return members;
  }
  for (Decl* decl : named(scope.names, name)) {
    Arguments arguments = identity_arguments(*decl);
    arguments.resize(decl->inherited_generics);
    members.push_back({decl, arguments});
  }
  std::set<Namespace*> seen;
  add_from_usings(c, scope.usings, name, seen, members);
  return members;
}

}  // namespace

Members lookup_name(Checker& c, std::string_view name) {
  Members all;
  int distance = 0;
  for (Scope* scope = c.context.scope; scope; scope = scope->parent, ++distance) {
    // A namespace gives each member once, so its many overloads of a name need no search for repeats.
    bool is_first_namespace = all.empty() && scope->owner && isa<Namespace>(scope->owner);
    for (Member& member : lookup_in_scope(c, *scope, name)) {
      member.distance = distance;
      if (is_first_namespace) {
        all.push_back(std::move(member));
      } else if (all.empty() || all.front().distance == distance || isa<Function>(member.decl)) {
        add_unique(all, std::move(member));
      }
    }
    if (!all.empty() && !isa<Function>(all.front().decl)) break;
  }
  return all;
}

Members lookup_in(Checker& c, Namespace& space, std::string_view name) {
  Members members;
  std::set<Namespace*> seen;
  add_from_namespace(c, space, name, seen, members);
  // A module's own names hide imported ones, and those hide the prelude's. A definition hides its `extern` declaration.
  for (Member& member : members) {
    const Decl& decl = *member.decl;
    bool is_placeholder = decl.has(syntax::Modifier::Extern) && !isa<Function>(decl);
    member.rank = is_placeholder ? 3 : decl.module == c.context.owner->module ? 0 : decl.is_in_prelude() ? 2 : 1;
  }
  sort_by_rank(members);
  return members;
}

Members lookup_members(Checker& c, const Type* type, std::string_view name) {
  Members members;
  add_declared(c, type, name, 0, false, members);
  add_requirements(c, type, name, members);
  sort_by_rank(members);
  return members;
}

Members lookup_declared_members(Checker& c, const Type* type, std::string_view name) {
  Members members;
  add_declared(c, type, name, 0, true, members);
  sort_by_rank(members);
  return members;
}

bool is_accessible(Checker& c, Decl& decl) {
  if (c.context.ignores_access || decl.visibility == Visibility::Public) return true;
  TypeDecl* owner = enclosing_type(decl.parent);
  if (decl.visibility == Visibility::Internal || !owner) return decl.module == c.context.owner->module;
  const Type* owner_type = self_type(c, *owner);
  for (TypeDecl* around = enclosing_type(c.context.owner); around; around = enclosing_type(around->parent)) {
    const Type* type = self_type(c, *around);
    if (type == owner_type || (type->decl && type->decl == owner_type->decl)) return true;
  }
  return false;
}

const Type* type_named(Checker& c, const Member& member) {
  Decl& decl = *member.decl;
  if (member.arguments.size() < decl.generics.size() && !isa<GenericParameter>(decl)) return nullptr;
  switch (decl.kind) {
    case DeclKind::Struct: return make_type(c, {TypeKind::Struct, member.arguments, &decl});
    case DeclKind::Enum: return make_type(c, {TypeKind::Enum, member.arguments, &decl});
    case DeclKind::Interface: return make_type(c, {TypeKind::Interface, member.arguments, &decl});
    case DeclKind::AssociatedType: return make_type(c, {TypeKind::Associated, member.arguments, &decl});
    case DeclKind::Alias: return substitute(c, target_of(c, cast<Alias>(decl)), {decl, member.arguments});
    case DeclKind::GenericParameter: {
      auto& parameter = cast<GenericParameter>(decl);
      return parameter.is_value ? nullptr : parameter.type;
    }
    default: return nullptr;
  }
}

}  // namespace ombre::check
