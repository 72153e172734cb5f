#include "check/checker.h"

#include "check/matrix_layouts.h"

namespace ombre::check {
namespace {

constexpr int max_nesting = 300;

}  // namespace

Diagnostic& Checker::report(Severity severity, Location location, std::string_view code, std::string message) {
  if (context.held_errors && severity == Severity::Error) {
    return context.held_errors->emplace_back(severity, location, code, std::move(message));
  }
  if (context.held_errors || !reported_.emplace(location.file, location.offset, message).second) {
    return repeated_.emplace(severity, location, code, std::move(message));
  }
  return severity == Severity::Error ? diagnostics.error(location, code, std::move(message))
                                     : diagnostics.warning(location, code, std::move(message));
}

Diagnostic& Checker::unsupported(Location location, std::string_view what) {
  return error(location, "unsupported", "ombre does not support {}", what);
}

void Checker::stop(Location location, std::string_view code, std::string message) {
  diagnostics.error(location, code, std::move(message));
  throw_if_errors();
  throw InternalError("an error did not stop the checker");
}

void Checker::throw_if_errors() {
  if (!diagnostics.has_errors()) return;
  reported_.clear();
  std::exchange(diagnostics, {}).throw_if_errors();
}

Expr* Checker::make(ExprKind kind, const Type* type, Location location, Exprs operands) {
  return &expressions_.emplace_back(
      Expr{kind, type ? without_matrix_order(*this, type) : type, location, std::move(operands)});
}

Expr* Checker::integer(const Type* type, const Type* term, Location location) {
  if (term->has_error) return failure(location);
  Expr* expr = make(ExprKind::Integer, type, location);
  expr->term = term;
  return expr;
}

Expr* Checker::reference(Variable& variable, Location location) {
  Expr* expr = make(ExprKind::Variable, variable.type, location);
  expr->variable = &variable;
  return expr;
}

Expr* Checker::foreign(Expr* value, const Type* type, Decl& owner, const Arguments& arguments, Location location) {
  Expr* expr = make(ExprKind::Foreign, type, location, {value});
  expr->owner = &owner;
  expr->arguments = arguments;
  return expr;
}

Expr* Checker::let(Variable& variable, Expr* value) {
  Expr* expr = make(ExprKind::Let, types.void_type(), value->location, {value});
  expr->variable = &variable;
  variable.initializer = value;
  return expr;
}

Stmt* Checker::make(StmtKind kind, Location location) { return &statements_.emplace_back(Stmt{kind, location}); }

Scope* Checker::make_scope(Scope* parent, Decl* owner) { return &scopes_.emplace_back(Scope{parent, owner}); }

void Checker::adopt(Decl& decl, Decl& parent, std::string_view name, Location location) {
  decl.name = name;
  decl.location = location;
  decl.parent = &parent;
  decl.module = parent.module;
  decl.scope = parent.scope;
  decl.generics = parent.generics;
  if (auto* type = dyn_cast<TypeDecl>(&parent)) {
    if (type->body_scope) decl.scope = type->body_scope;
    if (type->this_parameter) decl.generics.push_back(type->this_parameter);
  }
  decl.inherited_generics = decl.generics.size();
}

Variable& Checker::temporary(const Type* type, Location location) {
  Variable* variable = make_decl<Variable>(*context.owner, {}, location);
  variable->type = type;
  variable->progress = variable->initializer_progress = Progress::Resolved;
  return *variable;
}

TypeDecl* Checker::known(std::string_view name) {
  auto found = root.members.find(name);
  if (found == root.members.end() || !found->second.front()->is_in_prelude()) return nullptr;
  return dyn_cast<TypeDecl>(found->second.front());
}

bool Checker::is_known(const Type* type, std::string_view name) const {
  return type->decl && type->decl->name == name && type->decl->parent == &root && type->decl->is_in_prelude();
}

const Type* Checker::known_type(std::string_view name, Arguments arguments) {
  TypeDecl* decl = known(name);
  if (!decl) throw InternalError(fmt::format("the prelude has no type '{}'", name));
  return types.get({decl->kind == DeclKind::Interface ? TypeKind::Interface : TypeKind::Struct, arguments, decl});
}

Nesting::Nesting(Checker& checker, Location location) : checker_(checker) {
  if (checker.nesting_ == max_nesting) {
    checker.stop(location, "limit", fmt::format("declarations depend on each other more than {} deep", max_nesting));
  }
  ++checker.nesting_;
}

Enter::Enter(Checker& checker, Decl& decl)
    : checker_(checker), saved_(checker.context), nesting_(checker, decl.location) {
  checker.context = {.owner = &decl, .scope = decl.scope, .location = decl.location};
}

}  // namespace ombre::check
