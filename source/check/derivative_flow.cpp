#include "check/derivative_flow.h"

#include <utility>

#include "check/signatures.h"

namespace ombre::check {
namespace {

struct RealsMemory {
  std::unordered_map<const Type*, bool> holds_reals;
};

void for_each_expression_in(const Expr* expr, llvm::function_ref<void(const Expr&)> visit) {
  if (!expr || expr->is(ExprKind::NoDiff)) return;
  visit(*expr);
  for (const Expr* operand : expr->operands) for_each_expression_in(operand, visit);
}

}  // namespace

void for_each_expression(const Stmt* stmt, llvm::function_ref<void(const Expr&)> visit) {
  for (; stmt; stmt = stmt->otherwise) {
    for_each_expression_in(stmt->value, visit);
    for_each_expression_in(stmt->step, visit);
    for_each_expression(stmt->body, visit);
    for (const Stmt* child : stmt->children) for_each_expression(child, visit);
  }
}

Callee callee_of(const Expr* expr) {
  return expr->is(ExprKind::Call) ? expr->callee : Callee{expr->property->getter, expr->arguments};
}

bool is_part(const Expr* place) {
  return place->is(ExprKind::Field) || place->is(ExprKind::Index) || place->is(ExprKind::Swizzle) ||
         place->is(ExprKind::Convert) || place->is(ExprKind::Open) || place->is(ExprKind::Each);
}

bool may_hold_reals(Checker& c, const Type* type) {
  if (type->is(TypeKind::Scalar)) return is_float(type->scalar);
  if (type->is_vector_or_matrix() || type->is(TypeKind::Array)) return may_hold_reals(c, type->element());
  if (!type->is(TypeKind::Struct)) return type->is(TypeKind::Tuple) || type->is_interface() || type->is_abstract();
  auto [entry, is_new] = c.memory<RealsMemory>().holds_reals.try_emplace(type, false);
  bool& holds = entry->second;
  if (!is_new) return holds;
  Nesting nesting(c, type->decl->location);
  return holds = llvm::any_of(fields_of(c, type), [&](Variable* field) {
           return !field->is_no_diff && may_hold_reals(c, field_type(c, type, *field));
         });
}

Flow FlowState::get(const Variable* variable) const {
  auto found = flows_.find(variable);
  return found == flows_.end() ? Flow() : found->second;
}

void FlowState::set(const Variable* variable, Flow flow) {
  Flow& current = flows_[variable];
  if (current != flow) history_.push_back(undo_.emplace_back(variable, std::exchange(current, flow)));
}

FlowState::Changes FlowState::changes_since(size_t mark) const {
  Changes changes;
  for (size_t i = mark; i < history_.size(); ++i) changes.emplace(history_[i].first, get(history_[i].first));
  return changes;
}

void FlowState::widen(Changes& joined, size_t mark) const {
  for (auto [variable, before] : ArrayRef(history_).drop_front(mark)) {
    joined.try_emplace(variable, before).first->second |= get(variable);
  }
}

FlowState::Changes FlowState::try_out(llvm::function_ref<void()> walk) {
  size_t start = undo_.size();
  walk();
  Changes changes;
  for (; undo_.size() > start; undo_.pop_back()) {
    auto [variable, before] = undo_.back();
    changes.insert(history_.emplace_back(variable, std::exchange(flows_[variable], before)));
  }
  return changes;
}

void FlowState::merge(const std::vector<Changes>& branches) {
  std::unordered_map<const Variable*, std::pair<Flow, size_t>> joined;
  for (const Changes& changes : branches) {
    for (auto [variable, flow] : changes) {
      joined[variable].first |= flow;
      ++joined[variable].second;
    }
  }
  for (auto [variable, entry] : joined) {
    auto [flow, count] = entry;
    count == branches.size() ? set(variable, flow) : add(variable, flow);
  }
}

void FlowWalk::run(const Stmt& body) {
  // Each pass takes what a loop's trip leaves round to its start. That only grows, so the passes end.
  while (std::exchange(needs_pass_, false)) {
    state_ = {};
    has_jumped_ = false;
    enter_function();
    walk(&body);
    jump(nullptr, StmtKind::Return);
  }
}

void FlowWalk::walk(const Stmt* stmt) {
  if (!stmt) return;
  switch (stmt->kind) {
    case StmtKind::Declare: return declare(*stmt->variable, flow_of(stmt->value));
    case StmtKind::If: return walk_if(stmt);
    case StmtKind::Loop: return run_to_landing(*stmt, StmtKind::Break, [&] { walk_loop(*stmt); });
    case StmtKind::Switch: return run_to_landing(*stmt, StmtKind::Break, [&] { walk_switch(*stmt); });
    case StmtKind::Catch: return walk_catch(*stmt);
    case StmtKind::Defer: return deferred_.push_back(stmt->body);
    case StmtKind::Throw: return jump(stmt->target, stmt->kind, flow_of_error(stmt->value));
    case StmtKind::Break:
    case StmtKind::Continue:
    case StmtKind::Return: return jump(stmt->target, stmt->kind, flow_of(stmt->value));
    default:
      flow_of(stmt->value);
      return stmt->is_left ? run_to_landing(*stmt, StmtKind::Break, [&] { walk_children(*stmt); })
                           : walk_children(*stmt);
  }
}

void FlowWalk::walk_children(const Stmt& parent) {
  size_t outer_count = deferred_.size();
  for (const Stmt* child : parent.children) walk(child);
  if (!has_jumped_) run_deferred(outer_count);
  deferred_.resize(outer_count);
}

void FlowWalk::walk_if(const Stmt* stmt) {
  Branches branches;
  for (; stmt && stmt->kind == StmtKind::If; stmt = stmt->otherwise) {
    flow_of(stmt->value);
    try_branch(branches, [&] { walk(stmt->body); });
  }
  try_branch(branches, [&] { walk(stmt); });
  join(branches);
}

void FlowWalk::walk_loop(const Stmt& loop) {
  FlowState::Changes& from_trips = back_edges_[&loop];
  for (auto [variable, flow] : from_trips) state_.add(variable, flow);
  Branches trips;
  try_branch(trips, [&] {
    if (!loop.tests_after_body) flow_of(loop.value);
    run_to_landing(loop, StmtKind::Continue, [&] { walk(loop.body); });
    flow_of(loop.step);
    if (!loop.tests_after_body) return;
    flow_of(loop.value);
    maybe([&] { jump(&loop, StmtKind::Break); });
  });
  for (const FlowState::Changes& trip : trips) {
    for (auto [variable, flow] : trip) {
      Flow before = state_.get(variable);
      state_.add(variable, flow);
      from_trips[variable] |= flow;
      needs_pass_ |= state_.get(variable) != before;
    }
  }
  has_jumped_ |= !loop.value || loop.tests_after_body;
}

void FlowWalk::walk_switch(const Stmt& stmt) {
  flow_of(stmt.value);
  Branches ends;
  for (ArrayRef<Stmt*> cases = stmt.children; !cases.empty();) try_branch(ends, [&] { walk_run_of_cases(cases); });
  if (llvm::none_of(stmt.children, [](const Stmt* section) { return section->is_default; })) ends.emplace_back();
  join(ends);
}

void FlowWalk::walk_run_of_cases(ArrayRef<Stmt*>& cases) {
  FlowState::Changes at_switch;
  do {
    FlowState::Changes changes = state_.try_out([&] { walk_children(*cases.front()); });
    cases = cases.drop_front();
    for (auto [variable, flow] : changes) {
      Flow if_skipped = at_switch.try_emplace(variable, state_.get(variable)).first->second;
      state_.set(variable, cases.empty() ? flow : flow |= if_skipped);
    }
  } while (!cases.empty() && !has_jumped_);
}

void FlowWalk::walk_catch(const Stmt& stmt) {
  const Branches& thrown = open_landing(stmt, StmtKind::Throw);
  Branches ends;
  try_branch(ends, [&] { walk(stmt.body); });
  try_branch(ends, [&] {
    join(thrown);
    walk(stmt.otherwise);
  });
  join(ends);
}

void FlowWalk::maybe(llvm::function_ref<void()> code) {
  Branches branches(1);
  try_branch(branches, code);
  join(branches);
}

void FlowWalk::maybe_throw(const Stmt* handler, Flow error) {
  maybe([&] { jump(handler, StmtKind::Throw, error); });
}

void FlowWalk::try_branch(Branches& branches, llvm::function_ref<void()> code) {
  Override<bool> keep(has_jumped_, has_jumped_);
  FlowState::Changes changes = state_.try_out(code);
  if (!has_jumped_) branches.push_back(std::move(changes));
}

void FlowWalk::join(const Branches& branches) {
  state_.merge(branches);
  has_jumped_ |= branches.empty();
}

FlowWalk::Branches& FlowWalk::open_landing(const Stmt& target, StmtKind jump_kind) {
  return (landings_[{&target, jump_kind}] = {state_.mark(), deferred_.size(), {}}).arrivals;
}

void FlowWalk::run_to_landing(const Stmt& target, StmtKind jump_kind, llvm::function_ref<void()> code) {
  Branches& arrivals = open_landing(target, jump_kind);
  try_branch(arrivals, code);
  join(arrivals);
}

void FlowWalk::jump(const Stmt* target, StmtKind jump_kind, Flow value) {
  if (has_jumped_) return;
  if (target) {
    Landing& landing = landings_[{target, jump_kind}];
    run_deferred(landing.deferred_count);
    if (jump_kind == StmtKind::Throw && target->variable) declare(*target->variable, value);
    size_t since = std::exchange(landing.mark, state_.mark());
    if (landing.arrivals.empty()) {
      landing.arrivals.push_back(state_.changes_since(since));
    } else {
      state_.widen(landing.arrivals.front(), since);
    }
  } else {
    run_deferred(0);
    leave_function(value);
  }
  has_jumped_ = true;
}

void FlowWalk::run_deferred(size_t kept_count) {
  for (size_t i = deferred_.size(); i > kept_count; --i) walk(deferred_[i - 1]);
}

}  // namespace ombre::check
