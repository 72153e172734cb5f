#include "check/lost_derivatives.h"

#include <unordered_set>

#include "check/derivative_flow.h"
#include "check/derivative_rules.h"
#include "check/differentials.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

/// Each pass takes what a loop's trip leaves round to its start. A derivative that needs more trips than this to get
/// anywhere goes unnoticed.
constexpr int max_passes = 8;

struct Memory {
  std::unordered_set<const Function*> lossy_lambdas;
};

bool is_closure(const Decl* decl) { return decl && isa<TypeDecl>(decl) && cast<TypeDecl>(decl)->is_closure; }

/// What a call or an accessor calls. An accessor that can only be set gives no function.
Callee callee_of(const Expr* expr) {
  return expr->is(ExprKind::Call) ? expr->callee : Callee{expr->property->getter, expr->arguments};
}

bool is_part(const Expr* place) {
  return place->is(ExprKind::Field) || place->is(ExprKind::Index) || place->is(ExprKind::Swizzle) ||
         place->is(ExprKind::Convert) || place->is(ExprKind::Open) || place->is(ExprKind::Each);
}

void collect_calls(const Expr* expr, Body& body) {
  if (!expr || expr->is(ExprKind::NoDiff)) return;
  if (expr->is(ExprKind::Call) || expr->is(ExprKind::Accessor)) body.calls.push_back(expr);
  for (const Expr* operand : expr->operands) collect_calls(operand, body);
}

void collect_calls(const Stmt* stmt, Body& body) {
  for (; stmt; stmt = stmt->otherwise) {
    collect_calls(stmt->value, body);
    collect_calls(stmt->step, body);
    collect_calls(stmt->body, body);
    for (const Stmt* child : stmt->children) collect_calls(child, body);
  }
}

/// Follows derivatives forwards from the parameters of one differentiable function.
class LossSearch {
 public:
  LossSearch(Checker& c, Function& function, Body& body) : c_(c), function_(function), body_(body) {}

  void run() {
    for (int pass = 0; pass < max_passes && std::exchange(needs_pass_, false); ++pass) {
      state_ = {};
      has_returned_ = false;
      for (Variable* parameter : body_.parameters) {
        state_.set(parameter, {.carries = parameter->direction != Direction::Out && is_tracked(*parameter)});
      }
      walk(body_.block);
      if (!has_returned_) check_outputs();
    }
  }

 private:
  bool holds_derivative(const Type* type) { return is_closure(type->decl) || tracking_of(c_, type) == Tracking::Value; }
  bool is_tracked(const Variable& variable) { return !variable.is_no_diff && holds_derivative(variable.type); }

  void walk(const Stmt* stmt) {
    if (!stmt) return;
    switch (stmt->kind) {
      case StmtKind::Declare: return declare(*stmt->variable, flow_of(stmt->value));
      case StmtKind::If: return walk_if(stmt);
      case StmtKind::Loop: return walk_loop(*stmt);
      case StmtKind::Return:
        if (Flow flow = flow_of(stmt->value); !function_.is_result_no_diff) require_kept(flow);
        check_outputs();
        has_returned_ = true;
        return;
      case StmtKind::Case:
        return maybe([&] {
          for (const Stmt* child : stmt->children) walk(child);
        });
      case StmtKind::Catch:
      case StmtKind::Defer: maybe([&] { walk(stmt->body); }); return maybe([&] { walk(stmt->otherwise); });
      default:
        flow_of(stmt->value);
        for (const Stmt* child : stmt->children) walk(child);
    }
  }

  /// Adds what `code` changes to `branches`, unless it ends in a return.
  void try_branch(std::vector<FlowState::Changes>& branches, llvm::function_ref<void()> code) {
    Override<bool> keep(has_returned_, false);
    FlowState::Changes changes = state_.try_out(code);
    if (!has_returned_) branches.push_back(std::move(changes));
  }

  void maybe(llvm::function_ref<void()> code) {
    std::vector<FlowState::Changes> branches(1);
    try_branch(branches, code);
    state_.merge(branches);
  }

  void walk_if(const Stmt* stmt) {
    std::vector<FlowState::Changes> branches;
    for (; stmt && stmt->kind == StmtKind::If; stmt = stmt->otherwise) {
      flow_of(stmt->value);
      try_branch(branches, [&] { walk(stmt->body); });
    }
    try_branch(branches, [&] { walk(stmt); });
    state_.merge(branches);
    has_returned_ |= branches.empty();
  }

  void walk_loop(const Stmt& loop) {
    FlowState::Changes& from_trips = back_edges_[&loop];
    for (auto [variable, flow] : from_trips) state_.add(variable, flow);
    std::vector<FlowState::Changes> trips;
    try_branch(trips, [&] {
      flow_of(loop.value);
      walk(loop.body);
      flow_of(loop.step);
    });
    if (trips.empty()) return;
    for (auto [variable, flow] : trips.front()) {
      Flow before = state_.get(variable);
      state_.add(variable, flow);
      from_trips[variable] |= flow;
      needs_pass_ |= state_.get(variable) != before;
    }
  }

  void declare(const Variable& variable, Flow flow) { state_.set(&variable, variable.is_no_diff ? Flow() : flow); }

  void check_outputs() {
    for (Variable* parameter : body_.parameters) {
      if (parameter->direction != Direction::In) require_kept(state_.get(parameter));
    }
  }

  Flow flow_of(const Expr* expr) {
    if (!expr) return {};
    Flow flow = unfiltered_flow_of(expr);
    if (flow.is_empty() || holds_derivative(expr->type)) return flow;
    if (flow.carries && expr->is(ExprKind::Construct)) warn_of_container(expr);
    return {};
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
      case ExprKind::Field: flow = flow_of(operands[0]); return flow.is_empty() || passes(expr) ? flow : Flow();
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

  Flow flow_of_erased(const Expr* erased) {
    const Expr* value = erased->operands[0];
    Flow flow = flow_of(value);
    if (flow.carries && is_closure(value->type->decl) && !holds_derivative(erased->type)) lose_captures(value);
    return flow;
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
    return is_differentiable(c_, function) && !is_lossy_lambda(c_, function);
  }

  Flow flow_of_call(const Expr* call) {
    std::vector<Flow> flows;
    for (const Expr* operand : call->operands) flows.push_back(flow_of(operand));
    Callee callee = callee_of(call);
    if (!callee.function) return {};
    if (callee.function->is_in_prelude() && callee.function->name == "detach") return {};
    Signature signature = signature_of(c_, callee);
    flows.resize(std::min(flows.size(), signature.parameters.size()));
    return can_differentiate(*callee.function) ? pass_through(call, signature, flows) : drop(call, signature, flows);
  }

  Flow pass_through(const Expr* call, const Signature& signature, const std::vector<Flow>& flows) {
    // A function of the user's may have derivatives from elsewhere, such as a custom rule that reads a buffer.
    bool is_users = !callee_of(call).function->is_in_prelude();
    Flow result{.carries = is_users};
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction == Direction::Out) continue;
      if (parameter.tracking == Tracking::Value) {
        if (is_users) require_kept(flows[i]);
        result |= flows[i];
      } else if (flows[i].carries && parameter.tracking == Tracking::Untracked && is_closure(parameter.type->decl) &&
                 !(i == 0 && signature.has_self)) {
        lose_captures(call->operands[i]);
      }
    }
    if (!is_users && result.carries && call->type->is(TypeKind::Tuple) && !holds_derivative(call->type))
      warn_of_container(call);
    check_pointer_outputs(call, signature);
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction == Direction::In) continue;
      store(call->operands[i], parameter.tracking == Tracking::Value ? result : Flow());
    }
    return signature.result_tracking == Tracking::Value ? result : Flow();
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
      result |= {.dropped_by = flows[i].carries ? call : flows[i].dropped_by};
    }
    for (size_t i = 0; i < flows.size(); ++i) {
      const Parameter& parameter = signature.parameters[i];
      if (parameter.direction == Direction::In) continue;
      if (result.dropped_by == call && parameter.tracking == Tracking::Value &&
          !callee_of(call).function->is_in_prelude()) {
        warn_of_output(call->operands[i]->location, *callee_of(call).function);
      }
      store(call->operands[i], {});
    }
    return signature.result_tracking == Tracking::Detached ? Flow() : result;
  }

  void store(const Expr* place, Flow flow) {
    const Expr* root = place;
    const Expr* barrier = nullptr;
    for (; is_part(root); root = root->operands[0]) {
      if (flow.is_empty() || !root->is(ExprKind::Field) || passes(root)) continue;
      barrier = root;
    }
    if (root->is(ExprKind::Accessor)) return store_through(root, barrier ? Flow() : flow, place->location);
    if (!root->is(ExprKind::Variable)) return;
    const Variable& variable = *root->variable;
    if (variable.storage == typed::Storage::GroupShared) return note_shared_store(flow, place->location);
    if (variable.is_no_diff) return;
    if (flow.carries && (barrier || !variable.is_local())) {
      lose(place->location,
           fmt::format("'{}' cannot hold a derivative, so this assignment loses one",
                       (barrier ? barrier : root)->variable->name),
           "assign 'detach(value)' if that is what you want");
    }
    if (barrier || !variable.is_local()) return;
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

  /// Likewise.
  void warn_of_container(const Expr* value) {
    if (is_closure(function_.parent)) return;
    c_.report(Severity::Warning, value->location, "lost-derivative",
              fmt::format("'{}' is not differentiable, so what is put in it here loses its derivative",
                          to_string(value->type)))
        .help("use a struct that conforms to IDifferentiable, or put in 'detach' of the value");
  }

  void require_kept(Flow flow) {
    if (!flow.dropped_by) return;
    const Function& callee = *callee_of(flow.dropped_by).function;
    std::string_view name = callee.is_accessor() ? callee.parent->name : callee.name;
    std::string mark = callee.is_in_prelude() ? "" : fmt::format("mark '{}' [Differentiable], or ", name);
    Diagnostic* error = lose(flow.dropped_by->location, "this call loses the derivatives of its arguments",
                             mark + "write 'no_diff' before the call to treat its result as a constant");
    if (error && !callee.is_in_prelude()) error->note(callee.location, fmt::format("'{}' is not differentiable", name));
  }

  Diagnostic* lose(Location location, std::string message, std::string fix) {
    if (!is_closure(function_.parent)) {
      return &c_.report(Severity::Error, location, "lost-derivative", std::move(message)).help(std::move(fix));
    }
    c_.memory<Memory>().lossy_lambdas.insert(&function_);
    return nullptr;
  }

  Checker& c_;
  Function& function_;
  Body& body_;
  FlowState state_;
  std::unordered_map<const Stmt*, FlowState::Changes> back_edges_;
  bool has_returned_ = false;
  bool needs_pass_ = true;
};

/// Visits the functions whose bodies the source's own `fwd_diff` and `bwd_diff` differentiate.
class DifferentiatedCalls {
 public:
  explicit DifferentiatedCalls(Checker& c) : c_(c) {}

  void start_from(const Expr& call) {
    const std::vector<Derivative>& modes = call.callee.derivatives;
    request_ = &call;
    rule_ = modes.front() == Derivative::Forward ? RuleKind::Forward : RuleKind::Backward;
    is_backward_ = llvm::is_contained(modes, Derivative::Backward);
    for (pending_ = {call.callee}; !pending_.empty();) {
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
    if (!body) return;
    if (body->derivative_store) {
      c_.error(body->derivative_store, "lost-derivative", "this store loses a derivative")
          .note(request_->location, "under this, buffers and groupshared memory have no derivatives")
          .help("store 'detach(value)', give the function a custom derivative, or differentiate it from the host");
    }
    for (const Expr* call : body->calls) {
      if (is_backward_ && llvm::is_contained(call->callee.derivatives, Derivative::Backward)) {
        c_.error(call->location, "nested-backward",
                 "'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to")
            .note(request_->location, "it is applied here")
            .help("for second derivatives, make one of the two 'fwd_diff'");
      }
      if (call->callee.derivatives.empty()) pending_.push_back(callee_of(call));
    }
  }

  Checker& c_;
  const Expr* request_ = nullptr;
  RuleKind rule_ = RuleKind::Forward;
  bool is_backward_ = false;
  std::vector<Callee> pending_;
  std::set<std::tuple<const Function*, RuleKind, bool>> visited_;
};

}  // namespace

void check_lost_derivatives(Checker& c, Function& function, Body& body) {
  collect_calls(body.block, body);
  if (has_differentiable_body(function)) LossSearch(c, function, body).run();
}

bool is_lossy_lambda(Checker& c, const Function& function) {
  return c.memory<Memory>().lossy_lambdas.contains(&function);
}

void check_differentiated_calls(Checker& c) {
  DifferentiatedCalls search(c);
  // The list grows if the search reaches a body that was not yet checked.
  for (size_t i = 0; i < c.checked_functions.size(); ++i) {
    for (const Expr* call : c.checked_functions[i]->body->calls) {
      if (!call->callee.derivatives.empty()) search.start_from(*call);
    }
  }
}

}  // namespace ombre::check
