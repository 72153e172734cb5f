// Declarations. Each is made from its syntax with nothing resolved; signatures.h fills it in when it is first needed.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/Casting.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "check/typed_tree.h"
#include "check/types.h"
#include "syntax/tree.h"

namespace ombre::check {

using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;
using llvm::isa;
using typed::Direction;
using typed::Tracking;

struct Body;
struct Expr;
struct Function;
struct GenericParameter;
struct Namespace;
struct Variable;

struct Module {
  std::string name;
  bool is_prelude = false;
  /// It never speaks of modules or visibility, so all that it declares is public.
  bool is_legacy = true;
  /// `public module m;`
  bool is_public_by_default = false;
  int language_version = 2018;
  std::vector<const syntax::Tree*> trees;
  std::vector<Module*> imports;
  std::vector<Module*> exported_imports;
  /// Itself, its imports, and what those export.
  std::set<const Module*> visible;
  /// Those at namespace level, in source order.
  std::vector<Decl*> decls;
};

using NameTable = std::unordered_map<std::string_view, std::vector<Decl*>>;

/// A block, a list of generic parameters, or the inside of a namespace or a type.
struct Scope {
  Scope* parent = nullptr;
  /// The namespace or type whose members are in scope.
  Decl* owner = nullptr;
  NameTable names;
  std::vector<struct Using*> usings;
};

enum class Progress : uint8_t { Unresolved, Resolving, Resolved };
enum class Visibility : uint8_t { Private, Internal, Public };

struct Constraint {
  using Relation = syntax::Constraint::Relation;
  Relation relation = Relation::Conforms;
  const Type* subject = nullptr;
  const Type* bound = nullptr;
  bool is_optional = false;
  Location location;
};

enum class DeclKind : uint8_t {
  Namespace,
  Using,
  Alias,
  AssociatedType,
  GenericParameter,
  Variable,
  Function,
  Property,
  Struct,
  Enum,
  Interface,
  Extension,
};

struct Decl {
  explicit Decl(DeclKind kind) : kind(kind) {}
  virtual ~Decl() = default;

  bool has(syntax::Modifier modifier) const { return syntax && syntax->modifiers.has(modifier); }
  /// Attribute names are matched without regard to case.
  const syntax::Attribute* attribute(std::string_view attribute_name) const;
  ArrayRef<GenericParameter*> own_generics() const { return ArrayRef(generics).drop_front(inherited_generics); }
  bool is_in_prelude() const { return module->is_prelude; }
  /// A member of an interface, or an accessor of one. It may have a default body.
  bool is_requirement() const;

  const DeclKind kind;
  std::string_view name;
  Location location;
  /// Null if the checker made it up.
  const syntax::Decl* syntax = nullptr;
  Decl* parent = nullptr;
  Module* module = nullptr;
  Visibility visibility = Visibility::Public;
  /// Where the names in its header are looked up.
  Scope* scope = nullptr;
  /// All the parameters that it may mention, outermost first. Inside an interface, `This` follows the interface's own.
  std::vector<GenericParameter*> generics;
  size_t inherited_generics = 0;
  const syntax::Generics* generic_syntax = nullptr;
  std::vector<Constraint> constraints;
  Progress constraints_progress = Progress::Unresolved;
  Progress progress = Progress::Unresolved;
};

template <DeclKind decl_kind>
struct DeclOf : Decl {
  DeclOf() : Decl(decl_kind) {}
  static bool classof(const Decl* decl) { return decl->kind == decl_kind; }
};

/// There is one for each name, shared by all modules. Lookup hides the members that a module cannot see.
struct Namespace : DeclOf<DeclKind::Namespace> {
  NameTable members;
  std::vector<struct Using*> usings;
};

struct Using : DeclOf<DeclKind::Using> {
  Namespace* target = nullptr;
};

struct Alias : DeclOf<DeclKind::Alias> {
  const syntax::Expr* target_syntax = nullptr;
  const Type* target = nullptr;
};

struct AssociatedType : DeclOf<DeclKind::AssociatedType> {};

struct GenericParameter : DeclOf<DeclKind::GenericParameter> {
  const Type* type = nullptr;
  /// Its place in `generics` of the declarations that see it.
  size_t index = 0;
  bool is_value = false;
  bool is_pack = false;
  const Type* value_type = nullptr;
  const Type* default_value = nullptr;
  /// The interface, for `This` and for an opened type.
  const Type* bound = nullptr;
  /// For the type inside an interface-typed value: that value.
  const Expr* opened_from = nullptr;
};

enum class VariableRole : uint8_t { Local, Parameter, Field, Global, EnumCase };

struct Variable : DeclOf<DeclKind::Variable> {
  bool is_local() const { return role == VariableRole::Local || role == VariableRole::Parameter; }

  VariableRole role = VariableRole::Local;
  /// Of a global. Static members and static locals are globals.
  typed::Storage storage = typed::Storage::Local;
  Direction direction = Direction::In;
  bool is_mutable = true;
  bool is_no_diff = false;
  /// See matrix_layouts.h.
  MatrixOrder matrix_order = MatrixOrder::Unspecified;
  const Type* type = nullptr;
  /// Or a parameter's default.
  Expr* initializer = nullptr;
  Progress initializer_progress = Progress::Unresolved;

  /// Of a field, its place in `fields`; of an enum case, in `members`.
  uint32_t index = 0;
  /// The field that holds a struct's base.
  bool is_base = false;
  std::optional<uint32_t> bit_width;
  /// For a member of a `cbuffer` block.
  Variable* buffer = nullptr;

  /// It is assigned as a whole after it is declared, so an interface-typed one may change the type that it holds.
  bool is_reassigned = false;
  const Type* opened = nullptr;
};

enum class Derivative : uint8_t { Forward, Backward };

/// A function with all its generic arguments, under `fwd_diff` and `bwd_diff`, innermost first.
struct Callee {
  Function* function = nullptr;
  Arguments arguments;
  std::vector<Derivative> derivatives;
};

enum class RuleKind : uint8_t { Forward, Backward, Substitute };

/// A function that says `[ForwardDerivativeOf(primal)]` or the like.
struct AttachedRule {
  RuleKind kind;
  Function* rule;
  /// The primal's generic arguments, in terms of the rule's parameters.
  Arguments primal_arguments;
};

struct Function : DeclOf<DeclKind::Function> {
  using Role = syntax::FunctionDecl::Role;
  const syntax::FunctionDecl* source() const { return llvm::cast_or_null<syntax::FunctionDecl>(syntax); }
  bool is_accessor() const { return role != Role::Function && role != Role::Constructor; }
  bool has_body() const { return body || (source() && source()->body); }

  Role role = Role::Function;
  /// `this`. In a constructor it is a local variable; in a static or free function it is null.
  Variable* self = nullptr;
  std::vector<Variable*> parameters;
  const Type* result = nullptr;
  bool is_result_no_diff = false;
  const Type* error_type = nullptr;
  Body* body = nullptr;
  Progress body_progress = Progress::Unresolved;

  /// The other declarations of the same function.
  std::vector<Function*> redeclarations;
  std::vector<AttachedRule> attached_rules;
};

/// Or a subscript.
struct Property : DeclOf<DeclKind::Property> {
  const Type* type = nullptr;
  bool is_no_diff = false;
  /// A `ref` accessor is both.
  Function* getter = nullptr;
  Function* setter = nullptr;
};

/// A struct, an enum, an interface or an extension.
struct TypeDecl : Decl {
  using Decl::Decl;
  static bool classof(const Decl* decl) { return decl->kind >= DeclKind::Struct; }

  struct Base {
    const Type* interface;
    Location location;
  };

  Scope* body_scope = nullptr;
  std::vector<Decl*> members;
  NameTable member_names;
  std::vector<Variable*> fields;
  std::vector<Base> bases;
  /// A struct's base struct, or an enum's integer type.
  const Type* underlying = nullptr;
  /// What an extension extends.
  const Type* extended = nullptr;
  Progress extended_progress = Progress::Unresolved;
  /// Of an interface.
  GenericParameter* this_parameter = nullptr;
  bool is_closure = false;
};

/// The struct of a lambda. `decl` may be null.
inline bool is_closure(const Decl* decl) { return decl && isa<TypeDecl>(decl) && cast<TypeDecl>(decl)->is_closure; }

/// A buffer, a texture, a pointer or the like: a type that the prelude declares with `__intrinsic_type`.
inline bool is_handle(const Type* type) { return type->decl && type->decl->attribute("__intrinsic_type"); }

/// Without regard to case, as attributes and semantics are matched.
bool is_same_word(std::string_view a, std::string_view b);

/// With the names of the types and namespaces around it.
std::string qualified_name(const Decl& decl);

/// Each generic parameter of `decl`, standing for itself.
Arguments identity_arguments(const Decl& decl);

/// The innermost type, interface or extension around `decl`, or `decl` itself. Closures do not count.
TypeDecl* enclosing_type(Decl* decl);

}  // namespace ombre::check
