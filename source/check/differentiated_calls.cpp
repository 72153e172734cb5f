#include "check/differentiated_calls.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <tuple>

#include "check/attributes.h"
#include "check/conformance.h"
#include "check/derivative_flow.h"
#include "check/derivative_rules.h"
#include "check/lambda_losses.h"
#include "check/lost_derivatives.h"
#include "check/requirements.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

/// A wide search also follows the calls that the code may make through interfaces, setters and lambdas. It can be wrong
/// about those, so it gives only warnings.
enum class Reach : uint8_t { Direct, Wide };

/// Visits the functions whose bodies the source's own `fwd_diff` and `bwd_diff` differentiate.
class DifferentiatedCalls {
 public:
  DifferentiatedCalls(Checker& c, Reach reach) : c_(c), is_wide_(reach == Reach::Wide) {}

  void start_from_calls_in(const Function& function) {
    for (const Expr* call : function.body->calls) {
      if (call->callee.derivatives.empty()) continue;
      if (is_wide_) add_lambdas_passed_by(*call);
      start_from(call->callee, call->location);
    }
  }

  void start_from(const Callee& derivative, Location request) {
    const std::vector<Derivative>& modes = derivative.derivatives;
    request_ = request;
    rule_ = modes.front() == Derivative::Forward ? RuleKind::Forward : RuleKind::Backward;
    is_backward_ = llvm::is_contained(modes, Derivative::Backward);
    for (pending_.push_back(derivative); !pending_.empty();) {
      Callee callee = std::move(pending_.back());
      pending_.pop_back();
      visit(callee);
    }
  }

 private:
  void visit(Callee callee) {
    Function* function = callee.function;
    if (!function || !visited_.insert({function, rule_, is_backward_}).second) return;
    if (is_wide_ && function->is_requirement() && is_differentiable(c_, *function)) {
      for (Function* witness : known_witnesses(c_, *function)) pending_.push_back({witness});
    }
    if (function->is_in_prelude()) return;
    Enter enter(c_, *function);
    callee = {function, identity_arguments(*function)};
    if (std::optional<Callee> substitute = find_rule(c_, callee, RuleKind::Substitute))
      return pending_.push_back(*substitute);
    const Body* body =
        has_differentiable_body(*function) && !find_rule(c_, callee, rule_) ? body_of(c_, *function) : nullptr;
    if (!body) return check_forward_rule(callee);
    if (body->derivative_store) {
      c_.report(is_wide_ ? Severity::Warning : severity_of_lossy_assignment(c_), body->derivative_store,
                "lost-derivative", "this store loses a derivative")
          .note(request_, "under this, buffers and groupshared memory have no derivatives")
          .help("store 'detach(value)', give the function a custom derivative, or differentiate it from the host");
    }
    for (const Expr* call : body->calls) {
      if (is_backward_ && !is_wide_ && llvm::is_contained(call->callee.derivatives, Derivative::Backward)) {
        c_.error(call->location, "nested-backward",
                 "'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to")
            .note(request_, "it is applied here")
            .help("for second derivatives, make one of the two 'fwd_diff'");
      }
      if (call->callee.derivatives.empty()) pending_.push_back(callee_of(call));
      if (is_wide_ && call->is(ExprKind::Accessor)) pending_.push_back({call->property->setter});
      if (is_wide_) add_lambdas_passed_by(*call);
    }
  }

  void add_lambdas_passed_by(const Expr& call) {
    for (const Expr* operand : call.operands) {
      if (!is_closure(operand->type->decl)) continue;
      auto& lambda = cast<Function>(*cast<TypeDecl>(operand->type->decl)->members.front());
      if (!conformances(c_, operand->type, *c_.known("IDifferentiableFunc")).empty()) pending_.push_back({&lambda});
    }
  }

  /// Slang accepts this in silence, so it cannot be an error.
  void check_forward_rule(const Callee& callee) {
    if (rule_ != RuleKind::Forward || find_rule(c_, callee, rule_) || !find_rule(c_, callee, RuleKind::Backward))
      return;
    auto takes_tangent = [](const Parameter& each) {
      return each.direction != Direction::Out && each.tracking == Tracking::Value;
    };
    if (llvm::none_of(signature_of(c_, callee).parameters, takes_tangent)) return;
    c_.report(Severity::Warning, request_, "lost-derivative",
              fmt::format("this gets a zero from '{}', which has a backward derivative but no forward one",
                          qualified_name(*callee.function)))
        .note(callee.function->location, "it is declared here")
        .help("give it a [ForwardDerivative], or mark it [Differentiable] to use its body");
  }

  Checker& c_;
  bool is_wide_;
  Location request_;
  RuleKind rule_ = RuleKind::Forward;
  bool is_backward_ = false;
  std::vector<Callee> pending_;
  std::set<std::tuple<const Function*, RuleKind, bool>> visited_;
};

void search_requests(Checker& c, Reach reach) {
  DifferentiatedCalls search(c, reach);
  // The list grows if the search reaches a body that was not yet checked.
  for (size_t i = 0; i < c.checked_functions.size(); ++i) search.start_from_calls_in(*c.checked_functions[i]);
  for (Function* kernel : functions_marked(c, "AutoPyBindCUDA")) {
    if (is_differentiable(c, *kernel)) search.start_from({kernel, {}, {Derivative::Backward}}, kernel->location);
  }
  if (reach == Reach::Direct) return;
  for (const Function* lambda : std::vector(c.memory<LambdaLosses>().all())) search.start_from_calls_in(*lambda);
}

}  // namespace

void check_differentiated_calls(Checker& c) {
  search_requests(c, Reach::Direct);
  search_requests(c, Reach::Wide);
}

}  // namespace ombre::check
