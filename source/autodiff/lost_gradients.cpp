#include "autodiff/lost_gradients.h"

#include <fmt/core.h>

#include <unordered_set>

#include "analysis/effects.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Whether the derivative of `start` can reach a result of its function, or memory.
bool is_useful(const Activity& activity, Value* start) {
  std::unordered_set<const Value*> seen{start};
  Values pending{start};
  auto follow = [&](Value* value) {
    if (activity.of(value) && seen.insert(value).second) pending.push_back(value);
  };
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    for (const Use* use : value->uses()) {
      Instruction& user = *use->user();
      if (user.has(Writes) && activity.shadow_of(user)) return true;
      Instruction* control = user.is(Op::Yield) ? user.parent()->parent() : &user;
      if (!control) return true;
      if (!control->has(Structured)) {
        llvm::for_each(user.results(), follow);
        continue;
      }
      follow(control->result(use->index()));
      if (control->is(Op::Loop)) follow(control->region().argument(use->index()));
    }
  }
  return false;
}

/// Slang drops the derivative at an `untrack`, and the host wants a buffer's gradient kept: one tangent cannot do both.
void check_untrack(const Activity& activity, const Instruction& untrack) {
  Sources sources = activity.of(untrack.operand(0));
  if (!(sources & from_arguments) || !(sources & from_memory)) return;
  if (!is_useful(activity, untrack.result())) return;
  fail(untrack.location, "lost-derivative",
       "this value depends on a buffer and on an argument that both have a gradient, but it goes to a place that is "
       "not differentiable",
       "make that function [Differentiable] or that type IDifferentiable, or write 'detach(...)' to drop the gradient");
}

void check_hardware_op(const Activity& activity, const Instruction& instruction) {
  if (!combined(activity.of(instruction.results())) || !is_useful(activity, instruction.result())) return;
  fail(instruction.location, "no-derivative",
       fmt::format("the GPU's '{}' has no derivative, but its operand has one", info(instruction.op()).name),
       "write 'no_diff' before the call to treat it as a constant, or give it a [PrimalSubstitute]");
}

void check_access(const Activity& activity, const Instruction& access) {
  const auto& memory = *cast<Global>(access.operand(0));
  // It never has a gradient, and `find_buffer_losses` warns if one is needed.
  if (memory.space() == Space::RWBytes) return;
  if (!activity.shadow_of(access)) {
    if (!(combined(activity.of(access.operands())) & from_memory) || !is_read_back(memory)) return;
    fail(
        access.location, "lost-derivative",
        fmt::format("a buffer's gradient is lost here: '{}' is read back, and has no gradient of its own", memory.name),
        "ask for its gradient too, or store 'detach(...)' of the value");
  }
  bool is_atomic = access.has(Reads) && access.has(Writes);
  if (is_atomic && (!access.is(Op::AtomicAdd) || is_useful(activity, access.result()))) {
    fail(access.location, "no-derivative",
         fmt::format("this atomic operation on '{}' depends on the order of threads, and has no derivative",
                     memory.name),
         "only an atomic add whose old value is not used can be differentiated");
  }
}

/// Threads that wait for each other through memory would have to do so in the opposite order, which nothing records.
void check_fence(const Activity& activity, const Instruction& fence) {
  if (!activity.request.is_host_reverse()) return;
  fail(fence.location, "no-derivative", "a memory barrier that does not wait for the group cannot be reversed",
       "use the form that ends in 'WithGroupSync', or pass data between groups from one dispatch to the next");
}

}  // namespace

void diagnose_rule_over_memory(ActivityAnalysis& activities, const CallPlan& plan, Location call) {
  Function& callee = *plan.callee;
  if (plan.kind == CallPlan::Kind::Primal || plan.kind == CallPlan::Kind::Body || callee.rules.is_builtin) return;
  const Activity& body = activities.analyze({.function = &callee,
                                             .parameters = std::vector<Sources>(callee.parameters().size(), 0),
                                             .through_memory = true,
                                             .is_passive = true});
  if (!(combined(body.results) & from_memory)) return;
  fail(call, "lost-derivative",
       fmt::format("'{}' reads a buffer that has a gradient, but its custom derivative cannot give that gradient",
                   callee.name),
       "read the buffer in the caller and pass the value, 'detach(...)' the read, or do not ask for that gradient");
}

void diagnose_rule_writes(Function& primal, Function& backward) {
  Effects effects;
  for (const Global* buffer : effects.of(backward).writes) {
    if (!is_supplied_by_host(buffer->space()) || !llvm::is_contained(effects.of(primal).writes, buffer)) continue;
    fail(buffer->location ? buffer->location : primal.location, "lost-derivative",
         fmt::format("both the forward code and a custom backward derivative write '{}', and what the derivative "
                     "writes would be lost",
                     buffer->name),
         "give the derivative a buffer of its own, or call 'bwd_diff' in a kernel");
  }
}

void diagnose_lost_gradients(ActivityAnalysis& activities, const Activity& activity) {
  activity.request.function->body().walk([&](Instruction& instruction) {
    if (instruction.has(GpuOnly)) check_hardware_op(activity, instruction);
    if (!activity.request.through_memory) return;
    if (instruction.is(Op::Fence)) check_fence(activity, instruction);
    if (instruction.is(Op::Untrack)) check_untrack(activity, instruction);
    // A backward sweep claims a cotangent by exchanging it for zero, and its tangent is claimed in the same way.
    bool is_claim = activities.is_over_derivative && instruction.is(Op::AtomicExchange);
    if (is_memory_access(instruction) && !is_claim) check_access(activity, instruction);
    if (instruction.is(Op::Call)) {
      diagnose_rule_over_memory(activities, activity.calls.at(&instruction), instruction.location);
    }
  });
}

}  // namespace ombre::autodiff
