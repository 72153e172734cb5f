#include "check/declare.h"

#include "check/derivative_rules.h"

namespace ombre::check {
namespace {

using syntax::Modifier;
using typed::Storage;
using AggregateRole = syntax::AggregateDecl::Role;

Storage global_storage(const Variable& variable, const syntax::VariableDecl& source) {
  for (std::string_view name : {"SpecializationConstant", "vk_specialization_constant", "vk_constant_id"}) {
    if (variable.attribute(name)) return Storage::Specialization;
  }
  if (variable.has(Modifier::GroupShared)) return Storage::GroupShared;
  if (variable.has(Modifier::Static)) return variable.is_mutable ? Storage::Static : Storage::Constant;
  bool is_constant = !variable.is_mutable && source.initializer && !variable.has(Modifier::Uniform);
  return is_constant ? Storage::Constant : Storage::Uniform;
}

/// Constructors and subscripts are looked up by these names.
bool misuses_special_name(const syntax::Decl& member) {
  if (member.name == "__init") return !isa<syntax::FunctionDecl>(member);
  auto* property = dyn_cast<syntax::PropertyDecl>(&member);
  return member.name == "__subscript" && !(property && property->is_subscript);
}

class Declarer {
 public:
  Declarer(Checker& c, Module& module) : c_(c), module_(module) {}

  void declare_in(Namespace& space, Scope* scope, ArrayRef<const syntax::Decl*> sources) {
    for (const syntax::Decl* source : sources) {
      if (auto* inner = dyn_cast<syntax::NamespaceDecl>(source)) {
        Namespace& found = open_namespace(space, *inner);
        declare_in(found, c_.make_scope(scope, &found), inner->members);
      } else if (Decl* decl = isa<syntax::ModuleDecl>(source) ? nullptr : declare(*source, space, scope)) {
        module_.decls.push_back(decl);
        publish(space, *decl);
      }
    }
  }

  Decl* declare(const syntax::Decl& source, Decl& parent, Scope* scope) {
    if (!is_allowed(source, parent)) return nullptr;
    switch (source.kind) {
      case syntax::Kind::VariableDecl: return variable(cast<syntax::VariableDecl>(source), parent, scope);
      case syntax::Kind::FunctionDecl: return function(cast<syntax::FunctionDecl>(source), parent, scope);
      case syntax::Kind::PropertyDecl: return property(cast<syntax::PropertyDecl>(source), parent, scope);
      case syntax::Kind::AggregateDecl: return aggregate(cast<syntax::AggregateDecl>(source), parent, scope);
      case syntax::Kind::EnumDecl: return enumeration(cast<syntax::EnumDecl>(source), parent, scope);
      case syntax::Kind::BufferDecl: return buffer(cast<syntax::BufferDecl>(source), parent, scope);
      case syntax::Kind::AssociatedTypeDecl: return start<AssociatedType>(source, parent, scope);
      case syntax::Kind::UsingDecl: return start<Using>(source, parent, scope);
      default: {
        auto& alias = cast<syntax::TypeAliasDecl>(source);
        return type_alias(source, alias.generics, alias.type, parent, scope);
      }
    }
  }

 private:
  /// Whether that kind of declaration may be inside `parent`. Reports it if not.
  bool is_allowed(const syntax::Decl& source, const Decl& parent) {
    bool in_namespace = isa<Namespace>(parent), in_type = isa<TypeDecl>(parent);
    bool in_interface = parent.kind == DeclKind::Interface;
    auto require = [&](bool allowed, std::string_view what) {
      if (!allowed) c_.error(source.location, "misplaced-declaration", "{} cannot be declared here", what);
      return allowed;
    };
    switch (source.kind) {
      case syntax::Kind::VariableDecl:
        return require(!in_type || parent.kind == DeclKind::Struct || source.modifiers.has(Modifier::Static) ||
                           source.modifiers.has(Modifier::Extern),
                       "a field");
      case syntax::Kind::FunctionDecl:
        if (cast<syntax::FunctionDecl>(source).role == Function::Role::Function) {
          return require(in_namespace || in_type, "a function");
        }
        return source.name == "__init" ? require(in_type, "a constructor")
                                       : require(isa<Property>(parent), "an accessor");
      case syntax::Kind::PropertyDecl:
        return require(in_type || (in_namespace && !cast<syntax::PropertyDecl>(source).is_subscript), "a property");
      case syntax::Kind::AggregateDecl: {
        AggregateRole role = cast<syntax::AggregateDecl>(source).role;
        if (role == AggregateRole::Interface) return require(in_namespace, "an interface");
        return role == AggregateRole::Extension ? require(in_namespace, "an extension")
                                                : require(!in_interface, "a struct");
      }
      case syntax::Kind::EnumDecl: return require(!in_interface, "an enum");
      case syntax::Kind::TypeAliasDecl: return require(!in_interface, "a type alias");
      case syntax::Kind::AssociatedTypeDecl: return require(in_interface, "an associated type");
      case syntax::Kind::BufferDecl: return require(in_namespace, "a constant buffer");
      case syntax::Kind::UsingDecl: return require(!in_type, "'using'");
      case syntax::Kind::NamespaceDecl: return require(false, "a namespace");
      default: return require(false, "this");
    }
  }

  template <class T, class... Values>
  T* start(const syntax::Decl& source, Decl& parent, Scope* scope, Values... values) {
    if (isa<TypeDecl>(parent) && misuses_special_name(source)) {
      c_.stop(source.location, "reserved-name", fmt::format("'{}' cannot be the name of this member", source.name));
    }
    T* decl = c_.make_decl<T>(parent, source.name, source.location, values...);
    decl->syntax = &source;
    decl->module = &module_;
    decl->scope = scope;
    decl->visibility = visibility_of(*decl, parent);
    return decl;
  }

  Visibility visibility_of(const Decl& decl, const Decl& parent) const {
    if (decl.has(Modifier::Private)) return Visibility::Private;
    if (decl.has(Modifier::Internal)) return Visibility::Internal;
    if (decl.has(Modifier::Public) || module_.is_legacy) return Visibility::Public;
    bool inherits = parent.kind == DeclKind::Interface || parent.kind == DeclKind::Enum || isa<Property>(parent) ||
                    (isa<TypeDecl>(parent) && module_.language_version >= 2026);
    if (inherits) return isa<Property>(parent) ? parent.visibility : std::max(parent.visibility, Visibility::Internal);
    return module_.is_public_by_default ? Visibility::Public : Visibility::Internal;
  }

  void add_generics(Decl& decl, const syntax::Generics& generics) {
    decl.generic_syntax = &generics;
    if (generics.parameters.empty()) return;
    decl.scope = c_.make_scope(decl.scope);
    for (const syntax::GenericParameterDecl* source : generics.parameters) {
      GenericParameter* parameter = make_parameter(decl, source->name, source->location);
      parameter->syntax = source;
      parameter->is_value = source->is_value;
      parameter->is_pack = source->is_pack;
      decl.generics.push_back(parameter);
      add_to_scope(c_, *decl.scope, *parameter);
    }
  }

  GenericParameter* make_parameter(Decl& owner, std::string_view name, Location location) {
    auto* parameter = c_.make_decl<GenericParameter>(owner, name, location);
    parameter->index = owner.generics.size();
    parameter->type = c_.types.get({.kind = TypeKind::Parameter, .decl = parameter});
    return parameter;
  }

  Namespace& open_namespace(Namespace& parent, const syntax::NamespaceDecl& source) {
    for (Decl* member : parent.members[source.name]) {
      if (auto* found = dyn_cast<Namespace>(member)) return *found;
    }
    auto* space = c_.make_decl<Namespace>(parent, source.name, source.location);
    parent.members[source.name].push_back(space);
    return *space;
  }

  /// Adds the names that `decl` brings: its own, or those of the members that it does not hide.
  void add_names(NameTable& names, Decl& decl) {
    auto* type = dyn_cast<TypeDecl>(&decl);
    if (type && type->kind == DeclKind::Enum && (decl.name.empty() || decl.attribute("UnscopedEnum"))) {
      for (Decl* member : type->members) names[member->name].push_back(member);
    }
    if (is_buffer_block(decl)) {
      for (Decl* member : cast<TypeDecl>(cast<Variable>(decl).type->element()->decl)->members) {
        names[member->name].push_back(member);
      }
    } else if (!decl.name.empty() && decl.kind != DeclKind::Extension) {
      names[decl.name].push_back(&decl);
    }
  }

  static bool is_buffer_block(const Decl& decl) { return isa<syntax::BufferDecl>(decl.syntax); }

  void publish(Namespace& space, Decl& decl) {
    if (auto* use = dyn_cast<Using>(&decl)) return space.usings.push_back(use);
    add_names(space.members, decl);
  }

  Variable* variable(const syntax::VariableDecl& source, Decl& parent, Scope* scope) {
    Variable* variable = start<Variable>(source, parent, scope);
    variable->is_mutable = !source.is_let && !variable->has(Modifier::Const);
    variable->is_no_diff = variable->has(Modifier::NoDiff);
    bool is_shared_local = isa<Function>(parent) && variable->has(Modifier::GroupShared);
    if (isa<Namespace>(parent) || variable->has(Modifier::Static) || is_shared_local) {
      variable->role = VariableRole::Global;
      variable->storage = global_storage(*variable, source);
      if (variable->storage == Storage::Uniform || variable->storage == Storage::Specialization) {
        variable->is_mutable = false;
        c_.shader_parameters.push_back(variable);
      }
    } else if (auto* owner = dyn_cast<TypeDecl>(&parent)) {
      variable->role = VariableRole::Field;
      variable->index = owner->fields.size();
      owner->fields.push_back(variable);
    }
    return variable;
  }

  Function* function(const syntax::FunctionDecl& source, Decl& parent, Scope* scope) {
    Function* function = start<Function>(source, parent, scope);
    function->role = source.role;
    add_generics(*function, source.generics);
    note_rule_attributes(c_, *function);
    return function;
  }

  Property* property(const syntax::PropertyDecl& source, Decl& parent, Scope* scope) {
    Property* property = start<Property>(source, parent, scope);
    add_generics(*property, source.generics);
    for (const syntax::FunctionDecl* accessor_source : source.accessors) {
      Function* accessor = function(*accessor_source, *property, property->scope);
      bool is_ref = accessor->role == Function::Role::RefAccessor;
      if (accessor->role == Function::Role::Getter || (is_ref && !property->getter)) property->getter = accessor;
      if (accessor->role == Function::Role::Setter || (is_ref && !property->setter)) property->setter = accessor;
    }
    if (source.accessors.empty()) {
      property->getter = c_.make_decl<Function>(*property, "get", source.location);
      property->getter->role = Function::Role::Getter;
    }
    return property;
  }

  Alias* type_alias(const syntax::Decl& source, const syntax::Generics& generics, const syntax::Expr* target,
                    Decl& parent, Scope* scope) {
    Alias* alias = start<Alias>(source, parent, scope);
    alias->target_syntax = target;
    add_generics(*alias, generics);
    return alias;
  }

  Decl* aggregate(const syntax::AggregateDecl& source, Decl& parent, Scope* scope) {
    if (source.alias) return type_alias(source, source.generics, source.alias, parent, scope);
    DeclKind kind = source.role == AggregateRole::Interface   ? DeclKind::Interface
                    : source.role == AggregateRole::Extension ? DeclKind::Extension
                                                              : DeclKind::Struct;
    TypeDecl* type = start<TypeDecl>(source, parent, scope, kind);
    add_generics(*type, source.generics);
    if (kind == DeclKind::Extension) {
      type->name = source.extended->location.text();
      c_.extensions.push_back(type);
    } else if (kind == DeclKind::Interface) {
      GenericParameter* self = make_parameter(*type, "This", source.location);
      self->bound = c_.types.get({TypeKind::Interface, identity_arguments(*type), type});
      type->this_parameter = self;
    }
    add_members(*type, source.members);
    return type;
  }

  void add_members(TypeDecl& type, ArrayRef<const syntax::Decl*> sources) {
    type.body_scope = c_.make_scope(type.scope, &type);
    for (const syntax::Decl* source : sources) {
      Decl* member = declare(*source, type, type.body_scope);
      if (!member) continue;
      type.members.push_back(member);
      add_names(type.member_names, *member);
      if (type.kind == DeclKind::Interface) add_names(c_.interface_members, *member);
      // An `extern` field of an extension only adds attributes to the real one.
      auto* field = dyn_cast<Variable>(member);
      if (type.kind == DeclKind::Extension && !(field && field->role == VariableRole::Field)) {
        add_names(c_.extension_members, *member);
      }
    }
  }

  TypeDecl* enumeration(const syntax::EnumDecl& source, Decl& parent, Scope* scope) {
    TypeDecl* type = start<TypeDecl>(source, parent, scope, DeclKind::Enum);
    add_generics(*type, source.generics);
    type->body_scope = c_.make_scope(type->scope, type);
    for (const syntax::EnumCaseDecl* case_source : source.cases) {
      Variable* member = start<Variable>(*case_source, *type, type->body_scope);
      member->role = VariableRole::EnumCase;
      member->is_mutable = false;
      member->index = type->members.size();
      type->members.push_back(member);
      add_names(type->member_names, *member);
    }
    return type;
  }

  Variable* buffer(const syntax::BufferDecl& source, Decl& parent, Scope* scope) {
    Variable* buffer = start<Variable>(source, parent, scope);
    TypeDecl& contents = make_struct(c_, parent, source.name, source.location);
    contents.module = &module_;
    contents.scope = scope;
    // So that the host may ask for the gradients of its members, as it may of loose uniforms.
    contents.bases.push_back({c_.known_type("IDifferentiable"), source.location});
    add_members(contents, source.members);
    for (Decl* member : contents.members) member->visibility = std::max(member->visibility, buffer->visibility);
    for (Variable* field : contents.fields) field->buffer = buffer;
    buffer->role = VariableRole::Global;
    buffer->storage = Storage::Uniform;
    buffer->is_mutable = false;
    buffer->type = c_.known_type("ConstantBuffer", {c_.types.get({.kind = TypeKind::Struct, .decl = &contents})});
    buffer->progress = buffer->initializer_progress = Progress::Resolved;
    c_.shader_parameters.push_back(buffer);
    return buffer;
  }

  Checker& c_;
  Module& module_;
};

}  // namespace

void declare_module(Checker& c, Module& module) {
  Declarer declarer(c, module);
  for (const syntax::Tree* tree : module.trees) declarer.declare_in(c.root, c.root.scope, tree->decls);
}

Decl* declare_local(Checker& c, const syntax::Decl& source) {
  return Declarer(c, *c.context.owner->module).declare(source, *c.context.owner, c.context.scope);
}

void add_to_scope(Checker& c, Scope& scope, Decl& decl) {
  if (auto* use = dyn_cast<Using>(&decl)) return scope.usings.push_back(use);
  if (decl.kind == DeclKind::Enum && (decl.name.empty() || decl.attribute("UnscopedEnum"))) {
    for (Decl* member : cast<TypeDecl>(decl).members) add_to_scope(c, scope, *member);
  }
  if (decl.name.empty()) return;
  std::vector<Decl*>& named = scope.names[decl.name];
  if (!named.empty()) {
    c.error(decl.location, "redeclaration", "'{}' is already declared here", decl.name)
        .note(named.front()->location, "the first declaration");
  }
  named = {&decl};
}

TypeDecl& make_struct(Checker& c, Decl& parent, std::string_view name, Location location) {
  TypeDecl* type = c.make_decl<TypeDecl>(parent, name, location, DeclKind::Struct);
  type->progress = Progress::Resolved;
  return *type;
}

Variable& add_field(Checker& c, TypeDecl& owner, std::string_view name, const Type* type, Location location) {
  Variable* field = c.make_decl<Variable>(owner, name, location);
  field->role = VariableRole::Field;
  field->type = type;
  field->progress = field->initializer_progress = Progress::Resolved;
  field->index = owner.fields.size();
  owner.fields.push_back(field);
  owner.member_names[name].push_back(field);
  return *field;
}

}  // namespace ombre::check
