#include "lower/usage.h"

namespace ombre::lower {

using typed::ExprKind;
using typed::StmtKind;

void Usage::add(Context& context, const typed::Stmt& stmt) {
  if (stmt.kind == StmtKind::Continue) continued.insert(stmt.target);
  if (stmt.kind == StmtKind::Break || stmt.kind == StmtKind::Throw) left.insert(stmt.target);
  if (stmt.kind == StmtKind::Return || (stmt.kind == StmtKind::Throw && !stmt.target)) ++exit_count;
  if (stmt.kind == StmtKind::Case) {
    for (const typed::Variable* variable : declared_directly_in(stmt)) shared_by_cases.insert(variable);
  }
  for (const typed::Expr* expr : {stmt.value, stmt.step}) {
    if (expr) add(context, *expr);
  }
  for (const typed::Stmt* inner : {stmt.body, stmt.otherwise}) {
    if (inner) add(context, *inner);
  }
  for (const typed::Stmt* child : stmt.children) add(context, *child);
}

void Usage::add(Context& context, const typed::Expr& expr) {
  if (expr.kind == ExprKind::Assign ||
      (expr.kind == ExprKind::Let && expr.variable->storage == typed::Storage::Alias)) {
    mark_stored(*expr.operands[0]);
  } else if (expr.kind == ExprKind::Call) {
    for (size_t i = 0; i < expr.operands.size(); ++i) {
      const typed::Variable& parameter = *expr.function->parameters[i];
      if (is_output(parameter) || context.needs_address(parameter)) mark_stored(*expr.operands[i]);
    }
  } else if (expr.kind == ExprKind::Try) {
    has_try = true;
    left.insert(expr.handler);
    exit_count += expr.handler ? 0 : 1;
  }
  for (const typed::Expr* operand : expr.operands) add(context, *operand);
}

void Usage::mark_stored(const typed::Expr& place) {
  switch (place.kind) {
    case ExprKind::Variable: stored.insert(place.variable); break;
    case ExprKind::Field:
    case ExprKind::Index:
    case ExprKind::Swizzle:
    case ExprKind::Detach: mark_stored(*place.operands.front()); break;
    case ExprKind::Sequence:
      if (!place.operands.empty()) mark_stored(*place.operands.back());
      break;
    default: break;
  }
}

std::vector<const typed::Variable*> declared_directly_in(const typed::Stmt& stmt) {
  std::vector<const typed::Variable*> variables;
  for (const typed::Stmt* child : stmt.children) {
    if (child->kind == StmtKind::Declare) variables.push_back(child->variable);
  }
  return variables;
}

bool always_jumps(const typed::Stmt& stmt, const Usage& usage) {
  switch (stmt.kind) {
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return:
    case StmtKind::Throw: return true;
    case StmtKind::If: return stmt.otherwise && always_jumps(*stmt.body, usage) && always_jumps(*stmt.otherwise, usage);
    case StmtKind::Loop: {
      const bool is_endless = !stmt.value || (stmt.value->kind == ExprKind::Constant && stmt.value->integer != 0);
      return is_endless && !usage.left.contains(&stmt);
    }
    case StmtKind::Switch:
      return !usage.left.contains(&stmt) &&
             llvm::any_of(stmt.children, [](const typed::Stmt* each) { return each->is_default; }) &&
             always_jumps(*stmt.children.back(), usage);
    case StmtKind::Block:
    case StmtKind::Case:
      return !usage.left.contains(&stmt) &&
             llvm::any_of(stmt.children, [&](const typed::Stmt* child) { return always_jumps(*child, usage); });
    default: return false;
  }
}

}  // namespace ombre::lower
