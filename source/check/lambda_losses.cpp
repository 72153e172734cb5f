#include "check/lambda_losses.h"

#include <utility>

namespace ombre::check {
namespace {

/// Adds the closures that `type` is or is built on. One that it captures is found in the search of the closure's body.
void find_closures(const Type* type, std::vector<const Decl*>& closures) {
  if (is_closure(type->decl)) return closures.push_back(type->decl);
  for (const Type* argument : type->arguments) find_closures(argument, closures);
}

}  // namespace

Diagnostic& LambdaLosses::hold_warning(const Function& lambda, Location location, std::string message) {
  Diagnostic warning(Severity::Warning, location, "lost-derivative", std::move(message));
  return warnings_[lambda.parent].emplace_back(location, std::move(warning)).second;
}

void LambdaLosses::note_derivative_passed(const Function& caller, const Expr& call) {
  std::vector<const Decl*>& closures = differentiated_by_[is_closure(caller.parent) ? caller.parent : nullptr];
  for (const Expr* operand : call.operands) find_closures(operand->type, closures);
}

void LambdaLosses::note_if_differentiated(Checker& c, const Expr& expr) {
  bool is_erased = expr.is(ExprKind::Erase) && c.is_known(expr.type, "IDifferentiableFunc");
  if (!is_erased && !(expr.is(ExprKind::Call) && !expr.callee.derivatives.empty())) return;
  for (const Expr* operand : expr.operands) find_closures(operand->type, differentiated_by_[nullptr]);
}

void LambdaLosses::release_warnings(Checker& c) {
  std::vector<const Decl*> pending = std::exchange(differentiated_by_[nullptr], {});
  while (!pending.empty()) {
    const Decl* closure = pending.back();
    pending.pop_back();
    llvm::append_range(pending, std::exchange(differentiated_by_[closure], {}));
    for (auto& [location, warning] : std::exchange(warnings_[closure], {})) {
      c.report(warning.severity, location, warning.code, warning.message) = warning;
    }
  }
}

}  // namespace ombre::check
