#include "autodiff/activity.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/loop.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Follows derivatives forwards through one function.
class Propagation {
 public:
  Propagation(ActivityAnalysis& analysis, Activity& activity) : analysis_(analysis), activity_(activity) {}

  void run() {
    Function& function = *request().function;
    mark(function.parameters(), request().parameters);
    activity_.results = visit(function.body());
  }

 private:
  const Request& request() const { return activity_.request; }

  /// Returns whether that was news.
  bool mark(const Value* value, Sources sources) {
    if (!sources || !holds_floats(value->type())) return false;
    Sources& known = activity_.values[value];
    bool is_news = (sources & ~known) != 0;
    known |= sources;
    return is_news;
  }

  bool mark(ArrayRef<Value*> values, const std::vector<Sources>& sources) {
    bool changed = false;
    for (size_t index = 0; index < values.size(); ++index) changed |= mark(values[index], sources[index]);
    return changed;
  }

  /// Returns the sources of what the region yields.
  std::vector<Sources> visit(Region& region) {
    for (Instruction& instruction : region) visit(instruction);
    return activity_.of(region.terminator().operands());
  }

  void visit(Instruction& instruction) {
    if (instruction.is(Op::Loop)) return visit_loop(Loop(instruction));
    if (instruction.is(Op::Call)) return visit_call(instruction);
    if (instruction.has(Structured)) {
      for (Region* arm : instruction.regions()) mark(instruction.results(), visit(*arm));
    } else if (is_memory_access(instruction)) {
      visit_access(instruction);
    } else if (instruction.is(Op::Barrier) || instruction.is(Op::Fence) || instruction.is(Op::Print)) {
      // The host's backward call mirrors a barrier, refuses a fence, and leaves out a print.
      activity_.has_effects |= request().is_host_reverse();
    } else if (!instruction.results().empty()) {
      mark(instruction.result(), passed_on(instruction));
    }
  }

  void visit_loop(Loop loop) {
    const Values& carried = loop.body().arguments();
    mark(carried, activity_.of(loop.instruction().operands()));
    while (mark(carried, visit(loop.body()))) {
    }
    mark(loop.instruction().results(), activity_.of(carried));
  }

  void visit_call(Instruction& call) {
    CallPlan plan = analysis_.plan_call({call.attributes.callee, activity_.of(call.operands()), request().purpose,
                                         request().through_memory, request().is_passive || call.attributes.is_passive});
    mark(call.results(), plan.results);
    bool runs_user_code = plan.kind == CallPlan::Kind::ForwardRule || plan.kind == CallPlan::Kind::BackwardRule ||
                          plan.callee != call.attributes.callee;
    activity_.has_effects |= runs_user_code || (plan.activity && plan.activity->has_effects);
    activity_.calls[&call] = std::move(plan);
  }

  void visit_access(Instruction& access) {
    if (activity_.shadow_of(access)) {
      if (access.has(Reads)) mark(access.result(), from_memory);
      activity_.has_effects |= access.has(Writes);
    } else if (combined(activity_.of(access.operands())) & from_memory) {
      activity_.has_effects = true;  // so that linearization gets to see whether a gradient is lost here
    }
  }

  Sources passed_on(const Instruction& instruction) const {
    if (instruction.has(Stepwise)) return 0;
    Sources sources = combined(activity_.of(instruction.operands()));
    if (instruction.is(Op::Bitcast) && instruction.operand(0)->type() != instruction.type()) return 0;
    if (request().purpose == Purpose::Exact) return sources;
    if (instruction.is(Op::Detach)) return 0;
    if (!instruction.is(Op::Untrack)) return sources;
    // For the host, a rule that stands in for a buffer's read is followed as that read would be.
    bool follows_rules = request().through_memory && !(sources & from_arguments);
    return sources & (follows_rules ? from_memory | from_rule : from_memory);
  }

  ActivityAnalysis& analysis_;
  Activity& activity_;
};

std::vector<Sources> for_each_float_result(const Function& function, Sources sources) {
  std::vector<Sources> results;
  for (const Type* type : function.result_types) results.push_back(holds_floats(type) ? sources : 0);
  return results;
}

}  // namespace

bool is_memory_access(const Instruction& instruction) {
  return instruction.has(Writes) || (instruction.has(Reads) && info(instruction.op()).rule != TypeRule::Texture);
}

bool is_read_back(const Global& memory) {
  return llvm::any_of(memory.uses(), [](const Use* use) { return use->user()->has(Reads) && use->user()->has_uses(); });
}

Sources combined(const std::vector<Sources>& sources) {
  Sources all = 0;
  for (Sources some : sources) all |= some;
  return all;
}

std::vector<Sources> Activity::of(ArrayRef<Value*> list) const {
  std::vector<Sources> sources;
  sources.reserve(list.size());
  for (const Value* value : list) sources.push_back(of(value));
  return sources;
}

Global* Activity::shadow_of(const Instruction& access) const {
  const Value* moved = access.has(Writes) ? access.operand(1) : access.result();
  return request.through_memory && holds_floats(moved->type()) ? cast<Global>(access.operand(0))->shadow : nullptr;
}

const Activity& ActivityAnalysis::analyze(const Request& request) {
  prepare_(*request.function);
  auto [entry, is_new] = known_.try_emplace(request);
  if (is_new) {
    auto activity = std::make_unique<Activity>(Activity{.request = request});
    Propagation(*this, *activity).run();
    entry->second = std::move(activity);
  }
  if (!entry->second) {
    fail(request.function->location, "recursive-derivative",
         fmt::format("the derivative of '{}' is defined in terms of itself", request.function->name));
  }
  return *entry->second;
}

CallPlan ActivityAnalysis::plan_call(Request request) {
  Function& callee = *request.function;
  const DerivativeRules& rules = callee.rules;
  bool has_active_argument = combined(request.parameters) != 0;
  bool heeds_user = request.purpose != Purpose::Exact && (has_active_argument || !request.is_passive);
  bool has_rule = rules.forward || (rules.backward && request.purpose == Purpose::Reverse);
  if (has_rule && (rules.is_builtin ? has_active_argument : heeds_user)) return plan_rule(request);
  if (rules.substitute && heeds_user) {
    request.function = rules.substitute;
    return plan_call(std::move(request));
  }
  CallPlan plan{.callee = &callee, .results = for_each_float_result(callee, 0)};
  if (rules.is_builtin && !has_active_argument) return plan;
  const Activity& body = analyze(request);
  bool is_host_forward = request.through_memory && request.purpose == Purpose::Forward;
  if (is_host_forward && rules.backward && has_active_argument && !combined(body.results) &&
      combined(for_each_float_result(callee, from_rule))) {
    fail(callee.location, "no-derivative",
         fmt::format("'{}' has a backward derivative but no forward one, so forward mode would give zero", callee.name),
         "give it a [ForwardDerivative], or use reverse mode");
  }
  if (combined(body.results) || body.has_effects) plan = {CallPlan::Kind::Body, &callee, &body, body.results};
  return plan;
}

CallPlan ActivityAnalysis::plan_rule(const Request& request) {
  Function& callee = *request.function;
  Sources sources = combined(request.parameters) ? combined(request.parameters) : from_rule;
  CallPlan plan{.callee = &callee, .results = for_each_float_result(callee, sources)};
  if (!callee.rules.is_builtin && request.purpose == Purpose::Forward) {
    prepare_(*callee.rules.forward);
    plan.kind = CallPlan::Kind::ForwardRule;
  } else if (callee.rules.backward && request.purpose == Purpose::Reverse) {
    prepare_(*callee.rules.backward);
    plan.kind = CallPlan::Kind::BackwardRule;
  } else {
    std::vector<Sources> in_tangents(request.parameters.size(), 0);
    for (Sources parameter : request.parameters) in_tangents.push_back(parameter ? from_arguments : 0);
    plan.kind = CallPlan::Kind::LinearizedRule;
    plan.activity = &analyze({callee.rules.forward, in_tangents, Purpose::Exact});
    for (size_t index = 0; index < plan.results.size(); ++index) {
      if (!plan.activity->results[plan.results.size() + index]) plan.results[index] = 0;
    }
  }
  return plan;
}

}  // namespace ombre::autodiff
