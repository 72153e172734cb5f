#include "check/lost_derivatives.h"

#include <unordered_set>

#include "check/attributes.h"
#include "check/derivative_flow.h"
#include "check/derivative_rules.h"
#include "check/differentials.h"
#include "check/hidden_paths.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

struct LossMemory {
  std::unordered_set<const Function*> lossy_lambdas;
};

/// An `inout` that has no derivative may be state, such as a random number generator. If a differentiable callee does
/// put a derivative into one, the search of that callee says so.
bool receives_flow(const Parameter& parameter) {
  return parameter.direction == Direction::Out ||
         (parameter.direction == Direction::InOut && parameter.tracking != Tracking::Untracked);
}

/// A comparison or a numeric conversion makes something else of bits.
bool can_hold_bits(const Type* type) {
  if (type->is_vector_or_matrix()) return can_hold_bits(type->element());
  return !type->is(TypeKind::Scalar) || is_integer(type->scalar);
}

/// Follows derivatives forwards from the parameters of one differentiable function.
class LossSearch : public FlowWalk {
 public:
  LossSearch(Checker& c, Function& function, Body& body, const HiddenPaths* hidden = nullptr)
      : c_(c), function_(function), body_(body), hidden_(hidden) {}

 private:
  bool holds_derivative(const Type* type) { return is_closure(type->decl) || tracking_of(c_, type) == Tracking::Value; }
  bool is_tracked(const Variable& variable) { return !variable.is_no_diff && holds_derivative(variable.type); }

  void enter_function() override {
    for (Variable* parameter : body_.parameters) {
      state_.set(parameter, {.carries = parameter->direction != Direction::Out && is_tracked(*parameter)});
    }
  }

  void leave_function(Flow result) override {
    if (!function_.is_result_no_diff && function_.result && holds_derivative(function_.result)) require_kept(result);
    for (Variable* parameter : body_.parameters) {
      if (parameter->direction == Direction::In || parameter->is_no_diff) continue;
      const Flow flow = state_.get(parameter);
      if (is_tracked(*parameter)) {
        require_kept(flow);
      } else if (parameter->direction == Direction::InOut && flow.untracked_at) {
        warn_of_untracked(*flow.untracked_at);
      }
    }
  }

  Flow flow_of(const Expr* expr) override {
    if (!expr) return {};
    Flow flow = unfiltered_flow_of(expr);
    if (flow.as_bits && !can_hold_bits(expr->type)) flow.as_bits = nullptr;
    return flow.is_empty() || holds_derivative(expr->type) ? flow : untrack(flow, expr);
  }

  Flow flow_of_error(const Expr* thrown) override { return untrack(flow_of(thrown), thrown); }

  /// What is left of `flow` once `value` has no derivative. An integer never had one to lose.
  Flow untrack(Flow flow, const Expr* value) {
    Flow left = {.as_bits = flow.as_bits};
    if (flow == left || !may_hold_reals(c_, value->type)) return left;
    left.from_bits = flow.from_bits;
    if (flow != left) left.untracked_at = flow.untracked_at ? flow.untracked_at : value;
    return left;
  }

  Flow unfiltered_flow_of(const Expr* expr) {
    const Exprs& operands = expr->operands;
    Flow flow;
    switch (expr->kind) {
      case ExprKind::Variable: return state_.get(expr->variable);
      case ExprKind::NoDiff:
      case ExprKind::Foreign: return {};
      case ExprKind::Call:
      case ExprKind::Accessor: return flow_of_call(expr);
      case ExprKind::Erase: return flow_of_erased(expr);
      case ExprKind::Let: declare(*expr->variable, flow_of(operands[0])); return {};
      case ExprKind::Field:
        flow = flow_of(operands[0]);
        if (flow.is_empty() || passes(expr)) return flow;
        if (expr->variable->is_no_diff) return {};
        return {.untracked_at = flow.untracked_at, .as_bits = flow.as_bits, .from_bits = flow.from_bits};
      case ExprKind::Construct: return flow_of_constructed(expr);
      case ExprKind::Try:
        flow = flow_of(operands[0]);
        maybe_throw(expr->handler, {});
        return flow;
      case ExprKind::Assign:
      case ExprKind::Update:
        flow = flow_of(operands[0]);
        if (expr->is(ExprKind::Update)) state_.set(expr->variable, flow);
        flow = flow_of(operands[1]);
        store(operands[0], flow);
        return flow;
      case ExprKind::Sequence:
        for (const Expr* operand : operands) flow = flow_of(operand);
        return flow;
      case ExprKind::Conditional:
        flow_of(operands[0]);
        for (const Expr* arm : {operands[1], operands[2]}) maybe([&] { flow |= flow_of(arm); });
        return flow;
      default:
        for (const Expr* operand : operands) flow |= flow_of(operand);
        return flow;
    }
  }

  Flow flow_of_constructed(const Expr* made) {
    Flow result;
    bool is_struct = made->type->is(TypeKind::Struct) && !is_closure(made->type->decl);
    for (size_t i = 0; i < made->operands.size(); ++i) {
      Flow flow = flow_of(made->operands[i]);
      if (flow.is_empty()) continue;
      Tracking tracking = is_struct ? field_tracking(c_, made->type, *fields_of(c_, made->type)[i]) : Tracking::Value;
      if (tracking == Tracking::Value) result |= flow;
      if (tracking == Tracking::Untracked) result |= untrack(flow, made);
    }
    return result;
  }

  Flow flow_of_erased(const Expr* erased) {
    const Expr* value = erased->operands[0];
    Flow flow = flow_of(value);
    if (!flow.carries || !is_closure(value->type->decl) || holds_derivative(erased->type)) return flow;
    lose_captures(value);
    return {};
  }

  void lose_captures(const Expr* lambda) {
    lose(lambda->location, "the derivatives of what this lambda captures are lost here",
         "pass those values as arguments, or capture 'detach' of them");
  }

  /// Whether a derivative passes through the field that `access` names.
  bool passes(const Expr* access) {
    const Type* owner = access->operands[0]->type;
    if (!access->variable || !owner->is(TypeKind::Struct) || is_closure(owner->decl)) return true;
    return field_tracking(c_, owner, *access->variable) == Tracking::Value;
  }

  bool can_differentiate(Function& function) {
    bool lacks_backward =
        is_forward_only(c_, function) && !is_forward_only(c_, function_) && !is_closure(function_.parent);
    return is_differentiable(c_, function) && !lacks_backward && !is_lossy_lambda(c_, function);
  }

  Flow flow_of_call(const Expr* call) {
    std::vector<Flow> flows;
    for (const Expr* operand : call->operands) flows.push_back(flow_of(operand));
    Callee callee = callee_of(call);
    if (!callee.function) return {};
    if (callee.function->is_in_prelude() && callee.function->name == "detach") return {};
    Signature signature = signature_of(c_, callee);
    flows.resize(std::min(flows.size(), signature.parameters.size()));
    Flow decoded = hidden_ && hidden_->casts_bits(*callee.function) ? cast_bits(call, signature, flows) : Flow();
    Flow result =
        can_differentiate(*callee.function) ? pass_through(call, signature, flows) : drop(call, signature, flows);
    return result |= decoded;
  }

  /// Marks the arguments that may come back as bits, and gives what the result may be made of.
  Flow cast_bits(const Expr* call, const Signature& signature, std::vector<Flow>& flows) {
    Flow result;
    const bool rule_keeps_it = signature.result_tracking == Tracking::Value && has_any_rule(c_, callee_of(call));
    for (auto [flow, parameter] : llvm::zip(flows, signature.parameters)) {
      if (parameter.direction == Direction::Out || parameter.tracking == Tracking::Detached) continue;
      if (signature.result_tracking != Tracking::Detached) result |= {.from_bits = flow.as_bits};
      if (flow.carries && !may_hold_reals(c_, call->type) && !rule_keeps_it) flow.as_bits = call;
    }
    return result;
  }

  Flow pass_through(const Expr* call, const Signature& signature, const std::vector<Flow>& flows) {
    const Function& callee = *callee_of(call).function;
    bool is_users =
        !callee.is_in_prelude() || (signature.has_self && c_.is_known(signature.parameters[0].type, "DiffTensorView"));
    Flow result;
    Flow untracked;
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction == Direction::Out) continue;
      if (parameter.tracking == Tracking::Value) {
        if (is_users) require_kept(flows[i]);
        result |= flows[i];
      } else if (flows[i].carries && parameter.tracking == Tracking::Untracked && is_closure(parameter.type->decl) &&
                 !(i == 0 && signature.has_self)) {
        lose_captures(call->operands[i]);
      } else if (parameter.tracking == Tracking::Untracked && !is_closure(parameter.type->decl)) {
        untracked |= untrack(flows[i], call->operands[i]);
      }
    }
    result |= untracked;
    check_pointer_outputs(call, signature);
    // A function of the user's may have derivatives from elsewhere, such as a custom rule that reads a buffer.
    auto output = [&](Tracking tracking, const Expr* value) {
      if (tracking == Tracking::Value) return Flow{.carries = is_users} |= result;
      return tracking == Tracking::Untracked ? untrack(result, value) : Flow();
    };
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (receives_flow(parameter)) {
        store(call->operands[i], output(parameter.tracking, call->operands[i]));
      } else if (parameter.direction == Direction::InOut) {
        store(call->operands[i], untracked);
      }
    }
    return output(signature.result_tracking, call);
  }

  /// The backward sweep would need such an output before it could run the call.
  void check_pointer_outputs(const Expr* call, const Signature& signature) {
    bool gives_pointer = signature.result_tracking == Tracking::Pointer;
    bool has_value = signature.result_tracking == Tracking::Value;
    for (const Parameter& parameter : signature.parameters) {
      gives_pointer |= parameter.tracking == Tracking::Pointer && parameter.direction != Direction::In;
      has_value |= parameter.tracking == Tracking::Value;
    }
    if (!gives_pointer || !has_value) return;
    c_.error(call->location, "mixed-derivatives",
             "a call that gives an IDifferentiablePtrType cannot also take or give differentiable values")
        .help("split the function in two");
  }

  Flow drop(const Expr* call, const Signature& signature, const std::vector<Flow>& flows) {
    Flow result;
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction == Direction::Out || parameter.tracking == Tracking::Detached) continue;
      Flow flow = flows[i];
      if (std::exchange(flow.carries, false)) flow.dropped_by = call;
      result |= flow;
    }
    if (hidden_ && result.dropped_by) {
      if (const Expr* global = hidden_->global_set_by(*call)) warn_of_global(call->location, *global);
    }
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction != Direction::Out && parameter.direction != Direction::InOut) continue;
      if (result.dropped_by == call && parameter.tracking == Tracking::Value &&
          !callee_of(call).function->is_in_prelude()) {
        warn_of_output(call->operands[i]->location, *callee_of(call).function);
      }
      store(call->operands[i], parameter.tracking == Tracking::Untracked ? untrack(result, call->operands[i]) : Flow());
    }
    return signature.result_tracking == Tracking::Detached ? Flow() : result;
  }

  void store(const Expr* place, Flow flow) {
    const Expr* root = place;
    const Expr* barrier = nullptr;
    for (; is_part(root); root = root->operands[0]) {
      if (flow.is_empty() || !root->is(ExprKind::Field) || passes(root)) continue;
      if (!barrier || !root->variable->is_base) barrier = root;
    }
    if (root->is(ExprKind::Accessor)) return store_through(root, barrier ? Flow() : flow, place->location);
    if (!root->is(ExprKind::Variable)) return;
    const Variable& variable = *root->variable;
    if (variable.storage == typed::Storage::GroupShared) return note_shared_store(flow, place->location);
    if (variable.is_no_diff && variable.direction == Direction::In) return;
    if (flow.carries && (barrier || !variable.is_local() || variable.is_no_diff)) {
      lose(place->location,
           fmt::format("'{}' cannot hold a derivative, so this assignment loses one",
                       (barrier ? barrier : root)->variable->name),
           "assign 'detach(value)' if that is what you want", severity_of_lossy_assignment(c_));
    }
    if (variable.storage == typed::Storage::Static && !variable.is_no_diff && !flow.carries && flow.dropped_by) {
      warn_of_global(place->location, *root);
    }
    if (!variable.is_local() || variable.is_no_diff || (barrier && barrier->variable->is_no_diff)) return;
    if (barrier) flow = flow.carries ? Flow() : untrack(flow, place);
    root == place ? state_.set(&variable, flow) : state_.add(&variable, flow);
  }

  void store_through(const Expr* accessor, Flow flow, Location location) {
    Function* setter = accessor->property->setter;
    if (!setter || flow.is_empty() || accessor->property->is_no_diff) return;
    if (setter->attribute("__intrinsic_op")) return note_shared_store(flow, location);
    if (!can_differentiate(*setter)) return flow.carries ? warn_of_output(location, *setter) : void();
    require_kept(flow);
    const Variable* self = with_signature(c_, *setter).self;
    if (!self || self->direction == Direction::In || !holds_derivative(accessor->operands[0]->type)) return;
    store(accessor->operands[0], flow);
  }

  void note_shared_store(Flow flow, Location location) {
    if (flow.carries && !body_.derivative_store) body_.derivative_store = location;
  }

  /// Slang accepts this in silence, so it cannot be an error.
  void warn_of_output(Location location, const Function& callee) {
    if (is_closure(function_.parent)) return;
    c_.report(Severity::Warning, location, "lost-derivative",
              fmt::format("this gets no derivative, because '{}' is not differentiable", qualified_name(callee)))
        .help("mark it [Differentiable], or give it 'detach' of its inputs");
  }

  /// As in Slang, a type with no derivative is a legal way to drop one.
  void warn_of_untracked(const Expr& value) {
    if (is_closure(function_.parent)) return;
    bool is_by_type = !holds_derivative(value.type);
    c_.report(Severity::Warning, value.location, "lost-derivative",
              is_by_type
                  ? fmt::format("a derivative is lost here, as '{}' is not IDifferentiable", to_string(value.type))
                  : "a derivative is lost here, as what holds it is not declared to be IDifferentiable")
        .help("make that type, interface or generic parameter IDifferentiable, or write 'detach' or 'no_diff'");
  }

  void warn_of_global(Location location, const Expr& global) {
    if (is_closure(function_.parent)) return;
    c_.report(Severity::Warning, location, "lost-derivative",
              fmt::format("a derivative is lost here, as it goes into the global variable '{}'", global.variable->name))
        .note(global.location, "it is set here, and what is read from it later is a constant")
        .help("pass the value as an argument or a result, or write 'detach' or 'no_diff'");
  }

  void warn_of_bits(const Expr& cast) {
    c_.report(Severity::Warning, cast.location, "lost-derivative",
              "a derivative is lost here: the value turns into bits, and a number made from those is a constant")
        .help("give this function a custom derivative, or write 'detach' or 'no_diff'");
  }

  void require_kept(Flow flow) {
    if (flow.from_bits) warn_of_bits(*flow.from_bits);
    if (flow.untracked_at) warn_of_untracked(*flow.untracked_at);
    if (!flow.dropped_by) return;
    const Function& callee = *callee_of(flow.dropped_by).function;
    std::string_view name = callee.is_accessor() ? callee.parent->name : callee.name;
    std::string mark = callee.is_in_prelude() ? "" : fmt::format("mark '{}' [Differentiable], or ", name);
    Diagnostic* error = lose(flow.dropped_by->location, "this call loses the derivatives of its arguments",
                             mark + "write 'no_diff' before the call to treat its result as a constant");
    if (error && !callee.is_in_prelude()) error->note(callee.location, fmt::format("'{}' is not differentiable", name));
  }

  Diagnostic* lose(Location location, std::string message, std::string fix, Severity severity = Severity::Error) {
    if (!is_closure(function_.parent)) {
      return &c_.report(severity, location, "lost-derivative", std::move(message)).help(std::move(fix));
    }
    c_.memory<LossMemory>().lossy_lambdas.insert(&function_);
    return nullptr;
  }

  Checker& c_;
  Function& function_;
  Body& body_;
  /// Null in the first search, when the bodies of the callees may not have been checked.
  const HiddenPaths* hidden_;
};

}  // namespace

void check_lost_derivatives(Checker& c, Function& function, Body& body) {
  for_each_expression(body.block, [&](const Expr& expr) {
    if (is_call(expr)) body.calls.push_back(&expr);
  });
  if (has_differentiable_body(function)) LossSearch(c, function, body).run(*body.block);
}

bool is_lossy_lambda(Checker& c, const Function& function) {
  return c.memory<LossMemory>().lossy_lambdas.contains(&function);
}

void check_hidden_paths(Checker& c) {
  HiddenPaths hidden(c);
  for (Function* function : std::vector(c.checked_functions)) {
    if (!hidden.concerns(*function) || !has_differentiable_body(*function) || is_closure(function->parent)) continue;
    Enter enter(c, *function);
    if (has_any_rule(c, {function, identity_arguments(*function)})) continue;
    LossSearch(c, *function, *function->body, &hidden).run(*function->body->block);
  }
}

Severity severity_of_lossy_assignment(Checker& c) { return has_cuda_kernels(c) ? Severity::Warning : Severity::Error; }

}  // namespace ombre::check
