#include "check/differentiated_calls.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <tuple>

#include "check/attributes.h"
#include "check/derivative_flow.h"
#include "check/derivative_rules.h"
#include "check/lost_derivatives.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

/// Visits the functions whose bodies the source's own `fwd_diff` and `bwd_diff` differentiate.
class DifferentiatedCalls {
 public:
  explicit DifferentiatedCalls(Checker& c) : c_(c) {}

  void start_from(const Callee& derivative, Location request) {
    const std::vector<Derivative>& modes = derivative.derivatives;
    request_ = request;
    rule_ = modes.front() == Derivative::Forward ? RuleKind::Forward : RuleKind::Backward;
    is_backward_ = llvm::is_contained(modes, Derivative::Backward);
    for (pending_ = {derivative}; !pending_.empty();) {
      Callee callee = std::move(pending_.back());
      pending_.pop_back();
      visit(callee);
    }
  }

 private:
  void visit(Callee callee) {
    Function* function = callee.function;
    if (!function || function->is_in_prelude() || !visited_.insert({function, rule_, is_backward_}).second) return;
    Enter enter(c_, *function);
    callee = {function, identity_arguments(*function)};
    if (std::optional<Callee> substitute = find_rule(c_, callee, RuleKind::Substitute))
      return pending_.push_back(*substitute);
    const Body* body =
        has_differentiable_body(*function) && !find_rule(c_, callee, rule_) ? body_of(c_, *function) : nullptr;
    if (!body) return check_forward_rule(callee);
    if (body->derivative_store) {
      c_.report(severity_of_lossy_assignment(c_), body->derivative_store, "lost-derivative",
                "this store loses a derivative")
          .note(request_, "under this, buffers and groupshared memory have no derivatives")
          .help("store 'detach(value)', give the function a custom derivative, or differentiate it from the host");
    }
    for (const Expr* call : body->calls) {
      if (is_backward_ && llvm::is_contained(call->callee.derivatives, Derivative::Backward)) {
        c_.error(call->location, "nested-backward",
                 "'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to")
            .note(request_, "it is applied here")
            .help("for second derivatives, make one of the two 'fwd_diff'");
      }
      if (call->callee.derivatives.empty()) pending_.push_back(callee_of(call));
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
  Location request_;
  RuleKind rule_ = RuleKind::Forward;
  bool is_backward_ = false;
  std::vector<Callee> pending_;
  std::set<std::tuple<const Function*, RuleKind, bool>> visited_;
};

}  // namespace

void check_differentiated_calls(Checker& c) {
  DifferentiatedCalls search(c);
  // The list grows if the search reaches a body that was not yet checked.
  for (size_t i = 0; i < c.checked_functions.size(); ++i) {
    for (const Expr* call : c.checked_functions[i]->body->calls) {
      if (!call->callee.derivatives.empty()) search.start_from(call->callee, call->location);
    }
  }
  for (Function* kernel : functions_marked(c, "AutoPyBindCUDA")) {
    if (is_differentiable(c, *kernel)) search.start_from({kernel, {}, {Derivative::Backward}}, kernel->location);
  }
}

}  // namespace ombre::check
