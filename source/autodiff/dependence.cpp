#include "autodiff/dependence.h"

#include <fmt/core.h>

#include "autodiff/propagation.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

constexpr Dependence first_loss = active + 1;
/// Inside a function, the numbers from this one up stand for the losses that its caller brought.
constexpr Dependence first_inherited = 1U << 31;

Dependences for_each_float_result(const Function& function, Dependence dependence) {
  Dependences results;
  for (const Type* type : function.result_types) results.push_back(holds_floats(type) ? dependence : inactive);
  return results;
}

CallPlan plan_of(CallPlan::Kind kind, Function& callee, Dependence results) {
  CallPlan plan;
  plan.kind = kind;
  plan.callee = &callee;
  plan.results = for_each_float_result(callee, results);
  return plan;
}

/// Whether `access` is a part of `place += x`, and shows the contents to nothing else.
bool only_counts(const Instruction& access) {
  if (access.has(Writes)) return addend_of(access) && !access.has_uses();
  auto only_user = [](const Instruction& of) {
    return of.results().size() == 1 && of.result()->has_one_use() ? of.result()->uses().front()->user() : nullptr;
  };
  const Instruction* sum = only_user(access);
  const Instruction* write = sum ? only_user(*sum) : nullptr;
  return write && write->is(Op::Write) && write->operand(0) == access.operand(0) && addend_of(*write);
}

/// The rule that `purpose` uses in place of the body, or null.
Function* rule_for(const Function& function, Purpose purpose) {
  return purpose == Purpose::Reverse && function.rules.backward ? function.rules.backward : function.rules.forward;
}

}  // namespace

Purpose purpose_of(const Instruction& derivative_call) {
  return derivative_call.is(Op::ForwardCall) ? Purpose::Forward : Purpose::Reverse;
}

bool is_memory_access(const Instruction& instruction) {
  return instruction.has(Writes) || (instruction.has(Reads) && info(instruction.op()).rule != TypeRule::Texture);
}

bool is_read_back(const Global& memory) {
  return llvm::any_of(memory.uses(), [](const Use* use) { return use->user()->has(Reads) && use->user()->has_uses(); });
}

Dependences Activity::of(ArrayRef<Value*> list) const {
  Dependences dependences;
  dependences.reserve(list.size());
  for (const Value* value : list) dependences.push_back(of(value));
  return dependences;
}

bool DependenceAnalysis::is_varied(const Global& memory) const {
  auto found = varied.find(&memory);
  return found != varied.end() ? found->second : memory.shadow && is_supplied_by_host(memory.space());
}

Dependence DependenceAnalysis::lose(LostDerivative loss) {
  if (!finds_losses) return inactive;
  losses_.push_back(std::move(loss));
  return first_loss + losses_.size() - 1;
}

const LostDerivative& DependenceAnalysis::loss(Dependence lost) const { return losses_.at(lost - first_loss); }

const Activity& DependenceAnalysis::analyze(const Request& request) {
  auto [entry, is_new] = known_.try_emplace(request);
  if (is_new) {
    auto activity = std::make_unique<Activity>();
    activity->request = request;
    propagate(*this, *activity);
    entry->second = std::move(activity);
  }
  if (!entry->second) {
    fail(request.function->location, "recursive-derivative",
         fmt::format("the derivative of '{}' is defined in terms of itself", request.function->name));
  }
  return *entry->second;
}

// A rule often calls its own function, so an entry is filled in place, and the body comes first.
const std::set<const Global*>& DependenceAnalysis::memory_reached_by(Function& function) {
  auto [entry, is_new] = reached_.try_emplace(&function);
  std::set<const Global*>& reached = entry->second;
  if (!is_new) return reached;
  auto include = [&](Function* other) {
    if (!other || other == &function) return;
    const std::set<const Global*>& more = memory_reached_by(*other);
    reached.insert(more.begin(), more.end());
  };
  function.body().walk([&](Instruction& instruction) {
    if (instruction.has(Reads | Writes)) reached.insert(cast<Global>(instruction.operand(0)));
    include(instruction.attributes.callee);
  });
  for (Function* rule : {function.rules.substitute, function.rules.forward, function.rules.backward}) include(rule);
  return reached;
}

CallPlan DependenceAnalysis::enter(const Instruction& call, Request request) {
  Function& callee = *request.function;
  prepare_(callee);
  std::erase_if(request.memory.entries,
                [&](const Held& held) { return !memory_reached_by(callee).contains(held.memory); });
  Dependences inherited;
  auto pass_in = [&](Dependence& dependence) {
    if (!is_lost(dependence)) return;
    inherited.push_back(dependence);
    dependence = first_inherited + inherited.size() - 1;
  };
  llvm::for_each(request.parameters, pass_in);
  for (Held& held : request.memory.entries) pass_in(held.dependence);

  const Activity& body = analyze(request);
  CallPlan plan{body, CallPlan::Kind::Body, &callee, &body};
  auto pass_out = [&](Dependence& dependence) {
    if (dependence >= first_inherited) {
      dependence = inherited[dependence - first_inherited];
    } else if (is_lost(dependence) && !loss(dependence).location.is_in_user_code()) {
      LostDerivative moved = loss(dependence);
      moved.location = call.location;
      dependence = lose(std::move(moved));
    }
  };
  llvm::for_each(plan.results, pass_out);
  for (Held& held : plan.stored.entries) pass_out(held.dependence);
  pass_out(plan.escaped);
  for (auto& [memory, loss] : plan.watched) pass_out(loss);
  return plan;
}

CallPlan DependenceAnalysis::plan_call(const Instruction& call, Request request) {
  Function& callee = *request.function;
  const DerivativeRules& rules = callee.rules;
  Dependence arguments = join(request.parameters);
  if (request.purpose == Purpose::Linearity) return enter(call, std::move(request));
  if (rules.is_builtin) return arguments ? plan_rule(call, request) : plan_of(CallPlan::Kind::Primal, callee, inactive);

  bool heeds_user = request.purpose != Purpose::Exact && !request.is_bypassed() && (arguments || !request.is_passive);
  bool has_rule = heeds_user && rule_for(callee, request.purpose);
  if (heeds_user && !has_rule && rules.substitute) {
    request.function = rules.substitute;
    return plan_call(call, std::move(request));
  }
  CallPlan plan = has_rule ? plan_rule(call, request) : enter(call, request);
  if (finds_losses && heeds_user) {
    if (has_rule) add_losses_around_rule(call, request, plan);
    if (request.inner_purpose) add_losses_of_inner_rule(call, request, plan);
    if (plan.kind == CallPlan::Kind::BackwardRule) watch_what_rule_reads(call, request, plan);
    if (!has_rule && rules.backward && arguments && (!join(plan.results) || is_flat_where_rule_is_not(call, request))) {
      plan.results = for_each_float_result(callee, lose({Loss::NoForwardRule, call.location, callee.name}));
    }
  }
  if (!has_rule && !join(plan.results) && !plan.has_effects) plan.kind = CallPlan::Kind::Primal;
  return plan;
}

CallPlan DependenceAnalysis::plan_rule(const Instruction& call, const Request& request) {
  Function& callee = *request.function;
  bool is_backward = request.purpose == Purpose::Reverse && callee.rules.backward;
  if (!is_backward && (callee.rules.is_builtin || request.purpose != Purpose::Forward)) {
    return plan_linearized_rule(call, request);
  }
  Function& rule = *rule_for(callee, request.purpose);
  prepare_(rule);
  // With no active argument it may still take a derivative from a buffer, or give one to it.
  CallPlan plan = plan_of(is_backward ? CallPlan::Kind::BackwardRule : CallPlan::Kind::ForwardRule, callee,
                          join(join(request.parameters), active));
  plan.has_effects = true;
  if (is_backward && finds_losses)
    plan.rule_writes.insert(effects_.of(rule).writes.begin(), effects_.of(rule).writes.end());
  return plan;
}

CallPlan DependenceAnalysis::plan_linearized_rule(const Instruction& call, const Request& request) {
  Function& callee = *request.function;
  CallPlan plan = plan_of(CallPlan::Kind::LinearizedRule, callee, inactive);
  Dependences in_tangents(request.parameters.size(), inactive);
  llvm::append_range(in_tangents, request.parameters);
  CallPlan exact = enter(call, {callee.rules.forward, in_tangents, Purpose::Exact});
  plan.activity = exact.activity;
  plan.results = ArrayRef<Dependence>(exact.results).drop_front(plan.results.size()).vec();
  if (!finds_losses || callee.rules.is_builtin) return plan;

  for (Dependence& tangent : in_tangents) tangent = std::min(tangent, active);
  CallPlan trial = enter(call, {callee.rules.forward, std::move(in_tangents), Purpose::Linearity});
  for (auto [result, tangent] : llvm::zip(plan.results, llvm::drop_begin(trial.results, plan.results.size()))) {
    if (is_lost(join(tangent, trial.escaped)) && result)
      result = join(result, lose({Loss::NonlinearRule, call.location, callee.name}));
  }
  return plan;
}

/// What a rule's function reads of a derivative is lost, since the rule does not see it. Rules that use memory may
/// work together, though, and so may the calls to one function.
HeldInMemory DependenceAnalysis::memory_as_rule_sees_it(const Instruction& call, const Request& request) {
  Function& callee = *request.function;
  const EffectSummary& of_rule = effects_.of(*rule_for(callee, request.purpose));
  HeldInMemory seen;
  for (Held held : request.memory.entries) {
    bool is_own = llvm::is_contained(effects_.of(callee).writes, held.memory);
    if (held.is_from_rule && (is_own || !of_rule.reads.empty() || !of_rule.writes.empty())) continue;
    if (held.dependence == active) held.dependence = lose({Loss::ReadByRule, call.location, {}, held.memory->name});
    seen.add(std::move(held));
  }
  return seen;
}

/// A rule gives the derivatives of results in arguments. Any other way through its function's body is a loss.
void DependenceAnalysis::add_losses_around_rule(const Instruction& call, const Request& request, CallPlan& plan) {
  Function& callee = *request.function;
  CallPlan body = enter(call, {&callee, request.parameters, Purpose::Bypassed, request.through_memory, true,
                               memory_as_rule_sees_it(call, request)});
  auto at_call = [&](Dependence lost) {
    if (lost >= first_inherited || !loss(lost).function.empty()) return lost;
    const LostDerivative& inside = loss(lost);
    bool is_of_rule = inside.reason == Loss::Uncovered || inside.reason == Loss::ReadByRule;
    return is_of_rule ? lose({inside.reason, call.location, callee.name, inside.subject}) : lost;
  };
  for (auto [result, by_body] : llvm::zip(plan.results, body.results)) {
    if (is_lost(by_body)) result = join(result, at_call(by_body));
  }
  for (Held held : body.stored.entries) {
    held.dependence = lose({Loss::WrittenByRule, call.location, callee.name, held.memory->name});
    held.is_from_rule = true;
    plan.stored.add(std::move(held));
  }
  // Such a rule may take a derivative from its arguments to a buffer, as that of a tensor's `store` does.
  auto is_seen = [](const Global* memory) { return is_supplied_by_host(memory->space()); };
  if (llvm::any_of(effects_.of(callee).writes, is_seen) && is_lost(join(request.parameters))) {
    plan.escaped = join(request.parameters);
  }
}

std::optional<bool> DependenceAnalysis::starts_by_reading(Function& function, const Global& memory) {
  std::optional<bool> found;
  function.body().walk([&](Instruction& instruction) {
    if (found) return;
    bool is_access = instruction.has(Reads | Writes) && instruction.operand(0) == &memory;
    if (is_access && !only_counts(instruction)) found = instruction.has(Reads);
    Function* callee = instruction.attributes.callee;
    if (callee && (writes(*callee, memory) || llvm::is_contained(effects_.of(*callee).reads, &memory))) {
      found = starts_by_reading(*callee, memory);
    }
  });
  return found;
}

/// A backward rule runs after the whole forward sweep, and finds memory as that left it. A rule may want that, to read
/// what its function saved. It cannot where its function read the same memory as an input.
void DependenceAnalysis::watch_what_rule_reads(const Instruction& call, const Request& request, CallPlan& plan) {
  Function& callee = *request.function;
  for (const Global* memory : effects_.of(callee).reads) {
    bool is_judged = memory->space() == Space::Private || (request.through_memory && is_writable(memory->space()));
    if (!is_judged || starts_by_reading(callee, *memory) != true) continue;
    if (starts_by_reading(*callee.rules.backward, *memory) != true) continue;
    Dependence loss = lose({Loss::ChangedUnderRule, call.location, callee.name, memory->name});
    plan.watched.emplace_back(memory, loss);
    if (writes(callee, *memory)) plan.escaped = join(plan.escaped, loss);
  }
}

/// Whether the body gives no slope in some active argument, to which the backward rule gives one.
bool DependenceAnalysis::is_flat_where_rule_is_not(const Instruction& call, const Request& request) {
  Function& callee = *request.function;
  size_t count = request.parameters.size();
  Dependences seeds(count, inactive);
  seeds.resize(callee.rules.backward->parameters().size(), active);
  Dependences by_rule = enter(call, {callee.rules.backward, std::move(seeds), Purpose::InsideBypassed}).results;
  for (size_t index = 0; index < count; ++index) {
    if (!request.parameters[index] || !by_rule[index]) continue;
    Request alone{&callee, Dependences(count, inactive), request.purpose, false, true};
    alone.parameters[index] = active;
    if (!join(enter(call, std::move(alone)).results)) return true;
  }
  return false;
}

/// The inner derivative calls the rule, whose own body is then differentiated.
void DependenceAnalysis::add_losses_of_inner_rule(const Instruction& call, const Request& request, CallPlan& plan) {
  Function* rule = rule_for(*request.function, *request.inner_purpose);
  Dependence arguments = join(request.parameters);
  if (!rule || !arguments) return;
  Request of_rule = request;
  of_rule.function = rule;
  of_rule.parameters.resize(rule->parameters().size(), arguments);
  of_rule.inner_purpose.reset();
  Dependence derivatives = join(enter(call, std::move(of_rule)).results);
  if (!is_lost(derivatives)) return;
  for (Dependence& result : plan.results) result = result ? join(result, derivatives) : result;
}

}  // namespace ombre::autodiff
