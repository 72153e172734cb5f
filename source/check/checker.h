// The state that all parts of the checker share.
//
// Declarations are resolved on demand, in any order, so the checker is a set of functions that call each other:
//
//   files to unresolved declarations       modules, declare
//   a declaration's header                 signatures, redeclarations
//   a name to what it means                lookup, names, generic_types, swizzles, suggestions
//   types and values, in normal form       substitution, constants, layout, matrix_layouts
//   whether and how a type conforms        conformance, witnesses
//   conversions and calls                  conversion, numeric, literal_range, initializers, inference, overloads
//   bodies                                 expressions, operators, places, packs, lambdas, statements
//   what has a derivative                  differentials, derivative_rules
//   rules that no use would check          validate, requirements, modifiers, attributes, entry_points,
//                                          dynamic_interfaces
//   generic bodies to the typed tree       instantiate/
#pragma once

#include <fmt/core.h>

#include <deque>
#include <memory>
#include <tuple>
#include <utility>

#include "base/diagnostics.h"
#include "check/checked_module.h"
#include "check/checked_tree.h"

namespace ombre::check {

struct FunctionState;

/// Where the checker is.
struct Context {
  /// The innermost declaration. Its generic parameters and constraints hold.
  Decl* owner = nullptr;
  Scope* scope = nullptr;
  /// Where a fault in building a type is reported.
  Location location;
  FunctionState* function = nullptr;
  /// Set inside an `Attempt`.
  std::vector<Diagnostic>* held_errors = nullptr;
  /// For code that the compiler writes, which may use any member.
  bool ignores_access = false;
  /// A condition, or a jump before it, may keep this code from running.
  bool is_guarded = false;
  /// The requirement whose witness is being looked for. Lookup must not offer it as its own.
  const Decl* witness_for = nullptr;
  /// The `T is I` tests that guard this code.
  Arguments assumptions;
  /// Inside `expand`: where the first `each` puts its pack.
  const Type** expanded_pack = nullptr;
};

class Checker {
 public:
  explicit Checker(LoadOptions options) : options(std::move(options)) {}

  /// A fault that was reported before is not reported again.
  template <class... Values>
  Diagnostic& error(Location location, std::string_view code, fmt::format_string<Values...> text, Values&&... values) {
    return report(Severity::Error, location, code, fmt::format(text, std::forward<Values>(values)...));
  }
  Diagnostic& report(Severity severity, Location location, std::string_view code, std::string message);
  /// `what` is valid Slang that ombre lacks.
  Diagnostic& unsupported(Location location, std::string_view what);
  /// Reports an error that checking cannot go on from, and throws.
  [[noreturn]] void stop(Location location, std::string_view code, std::string message);
  /// Throws the diagnostics so far if one is an error, and starts afresh.
  void throw_if_errors();

  Expr* make(ExprKind kind, const Type* type, Location location, Exprs operands = {});
  Expr* failure(Location location = {}) { return make(ExprKind::Error, types.error(), location); }
  Expr* integer(const Type* type, const Type* term, Location location);
  Expr* boolean(bool value, Location location) { return integer(types.boolean(), types.integer(value), location); }
  Expr* reference(Variable& variable, Location location);
  /// `value`, which was checked inside `owner`, as it is with those generic arguments.
  Expr* foreign(Expr* value, const Type* type, Decl& owner, const Arguments& arguments, Location location);
  Expr* let(Variable& variable, Expr* value);
  Stmt* make(StmtKind kind, Location location);
  Scope* make_scope(Scope* parent, Decl* owner = nullptr);
  /// It inherits the generic parameters, module and scope of `parent`.
  template <class T, class... Values>
  T* make_decl(Decl& parent, std::string_view name, Location location, Values... values) {
    T* decl = static_cast<T*>(decls_.emplace_back(std::make_unique<T>(values...)).get());
    adopt(*decl, parent, name, location);
    return decl;
  }
  /// A nameless local variable of the current declaration.
  Variable& temporary(const Type* type, Location location);
  /// Keeps any other object alive as long as the checker.
  template <class T>
  T* keep(T object) {
    return static_cast<T*>(kept_.emplace_back(std::make_shared<T>(std::move(object))).get());
  }

  /// The prelude's type of that name; null if it has none.
  TypeDecl* known(std::string_view name);
  /// Whether `type` is an instance of the prelude's type of that name.
  bool is_known(const Type* type, std::string_view name) const;
  const Type* known_type(std::string_view name, Arguments arguments = {});

  const LoadOptions options;
  Diagnostics diagnostics;
  TypeTable types;
  Context context;

  std::vector<std::unique_ptr<syntax::Tree>> trees;
  /// The prelude comes first, then the primary module.
  std::deque<Module> modules;
  Namespace root;
  std::vector<TypeDecl*> extensions;
  /// The members of all extensions and interfaces, so that lookup tries only those that have the name.
  NameTable extension_members;
  NameTable interface_members;
  /// Functions that say `[ForwardDerivativeOf(name)]` or the like and are not yet attached, by that name.
  NameTable unattached_rules;
  /// What the host supplies, in declaration order.
  std::vector<Variable*> shader_parameters;
  /// Numbers the opened types, which gives them an order.
  int64_t opened_count = 0;

  /// A part of the checker keeps what it remembers here, in a struct of its own.
  template <class T>
  T& memory() {
    static const char key = 0;
    void*& slot = memories_[&key];
    if (!slot) slot = keep(T());
    return *static_cast<T*>(slot);
  }

 private:
  friend class Enter;
  friend class Nesting;
  void adopt(Decl& decl, Decl& parent, std::string_view name, Location location);

  std::deque<Expr> expressions_;
  std::deque<Stmt> statements_;
  std::deque<Scope> scopes_;
  std::vector<std::unique_ptr<Decl>> decls_;
  std::vector<std::shared_ptr<void>> kept_;
  std::map<const void*, void*> memories_;
  std::set<std::tuple<const SourceFile*, uint32_t, std::string>> reported_;
  std::optional<Diagnostic> repeated_;
  int nesting_ = 0;
};

/// Bounds the depth to which one piece of work waits on another, so that no source overflows the stack.
class Nesting {
 public:
  Nesting(Checker& checker, Location location);
  ~Nesting() { --checker_.nesting_; }

 private:
  Checker& checker_;
};

/// Moves the checker to a declaration for a while.
class Enter {
 public:
  Enter(Checker& checker, Decl& decl);
  ~Enter() { checker_.context = saved_; }

 private:
  Checker& checker_;
  Context saved_;
  Nesting nesting_;
};

/// Gives a variable another value for a while.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

/// Holds back errors while the checker tries one reading of some code. Errors in other declarations still get out.
class Attempt {
 public:
  explicit Attempt(Checker& checker) : holding_(checker.context.held_errors, &errors_) {}
  bool failed() const { return !errors_.empty(); }
  const std::vector<Diagnostic>& errors() const { return errors_; }

 private:
  std::vector<Diagnostic> errors_;
  Override<std::vector<Diagnostic>*> holding_;
};

}  // namespace ombre::check
