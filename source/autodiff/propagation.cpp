#include "autodiff/propagation.h"

#include "ir/loop.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

bool is_variable_space(Space space) { return space == Space::Private || space == Space::Group; }

/// Whether `instruction` is linear in the operands that are `is_tangent`.
bool is_linear(const Instruction& instruction, llvm::function_ref<bool(size_t)> is_tangent) {
  switch (instruction.op()) {
    case Op::Mul:
    case Op::StrongMul:
    case Op::Fma: return !is_tangent(0) || !is_tangent(1);
    case Op::Div:
    case Op::StrongDiv: return !is_tangent(1);
    case Op::Convert: return instruction.type()->is_float();
    case Op::Add:
    case Op::Sub:
    case Op::Neg:
    case Op::Select:
    case Op::Bitcast:
    case Op::PackHalf: return true;
    case Op::WaveMin:
    case Op::WaveMax: return false;
    default: return !is_elementwise(instruction.op());
  }
}

class Propagation {
 public:
  Propagation(DependenceAnalysis& analysis, Activity& activity)
      : analysis_(analysis), activity_(activity), request_(activity.request), memory_(request_.memory) {}

  void run() {
    mark(request_.function->parameters(), request_.parameters);
    activity_.results = visit(request_.function->body());
  }

 private:
  /// Returns whether that was news.
  bool mark(const Value* value, Dependence dependence) {
    if (!dependence || !holds_floats(value->type())) return false;
    Dependence& known = activity_.values[value];
    Dependence joined = join(known, dependence);
    return std::exchange(known, joined) != joined;
  }

  bool mark(ArrayRef<Value*> values, const Dependences& dependences) {
    bool changed = false;
    for (size_t index = 0; index < values.size(); ++index) changed |= mark(values[index], dependences[index]);
    return changed;
  }

  void mark_all(ArrayRef<Value*> values, Dependence dependence) {
    for (const Value* value : values) mark(value, dependence);
  }

  Dependence of_operands(const Instruction& instruction) const {
    Dependence joined = inactive;
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      joined = join(joined, activity_.of(instruction.operand(index)));
    }
    return joined;
  }

  /// What is left of `dependence` after `place` has dropped it. A rule answers for what its function's body drops.
  Dependence lose(Dependence dependence, Loss reason, const Instruction& place, std::string_view subject = {}) {
    if (dependence != active || request_.is_bypassed()) return dependence;
    return analysis_.lose({reason, place.location, {}, std::string(subject)});
  }

  void hold(const Held& held) {
    memory_changes_ += memory_.add(held);
    activity_.stored.add(held);
  }

  /// Gives what the region yields.
  Dependences visit(Region& region) {
    for (Instruction& instruction : region) visit(instruction);
    return activity_.of(region.terminator().operands());
  }

  void visit(Instruction& instruction) {
    if (instruction.is(Op::Loop)) return visit_loop(Loop(instruction));
    if (instruction.is(Op::Call)) return visit_call(instruction);
    if (instruction.has(Calls)) return visit_derivative_call(instruction);
    if (instruction.has(Structured)) {
      for (Region* arm : instruction.regions()) mark(instruction.results(), visit(*arm));
    } else if (instruction.has(GpuOnly)) {
      visit_opaque(instruction);
    } else if (is_memory_access(instruction)) {
      visit_access(instruction);
    } else if (instruction.is(Op::Barrier) || instruction.is(Op::Fence) || instruction.is(Op::Print)) {
      // The host's backward call mirrors a barrier, refuses a fence, and leaves out a print.
      activity_.has_effects |= request_.is_host_reverse();
      if (instruction.is(Op::Fence) && request_.is_host_reverse()) escape(lose(active, Loss::Fence, instruction));
    } else if (!instruction.results().empty()) {
      mark(instruction.result(), passed_on(instruction));
    }
  }

  void escape(Dependence dependence) {
    if (is_lost(dependence)) activity_.escaped = join(activity_.escaped, dependence);
  }

  void visit_loop(Loop loop) {
    const Values& carried = loop.body().arguments();
    mark(carried, activity_.of(loop.instruction().operands()));
    for (bool has_news = true; has_news;) {
      size_t changes_before = memory_changes_;
      has_news = mark(carried, visit(loop.body())) || memory_changes_ != changes_before;
    }
    mark(loop.instruction().results(), activity_.of(carried));
  }

  Request request_for(const Instruction& call) const {
    Function& callee = *call.attributes.callee;
    Dependences arguments = activity_.of(call.operands());
    arguments.resize(callee.parameters().size());
    return {&callee,
            std::move(arguments),
            request_.is_bypassed() ? Purpose::InsideBypassed : request_.purpose,
            request_.through_memory,
            request_.is_passive || call.attributes.is_passive,
            memory_,
            request_.inner_purpose};
  }

  void include(const Instruction& call, const Outcome& outcome) {
    for (auto [memory, loss] : activity_.watched) {
      if (analysis_.writes(*call.attributes.callee, *memory)) escape(loss);
    }
    for (auto [memory, loss] : outcome.watched) {
      if (llvm::is_contained(llvm::make_first_range(activity_.watched), memory)) continue;
      activity_.watched.emplace_back(memory, loss);
      ++memory_changes_;
    }
    for (const Held& held : outcome.stored.entries) hold(held);
    escape(outcome.escaped);
    activity_.has_effects |= outcome.has_effects;
    activity_.variables.insert(outcome.variables.begin(), outcome.variables.end());
    activity_.rule_writes.insert(outcome.rule_writes.begin(), outcome.rule_writes.end());
  }

  void visit_call(Instruction& call) {
    CallPlan plan = analysis_.plan_call(call, request_for(call));
    mark(call.results(), plan.results);
    include(call, plan);
    activity_.has_effects |= plan.callee != call.attributes.callee;
    activity_.calls[&call] = std::move(plan);
  }

  /// Only the search for losses meets one. Its derivatives depend on no more than its function and its seeds do.
  void visit_derivative_call(Instruction& call) {
    Request inner = request_for(call);
    size_t count = inner.parameters.size();
    inner.inner_purpose = purpose_of(call);
    CallPlan plan = analysis_.plan_call(call, std::move(inner));
    include(call, plan);
    Dependence derivatives = join(join(plan.results), join(activity_.of(call.operands(count))));
    if (call.is(Op::BackwardCall)) {
      mark_all(call.results(), derivatives);
    } else {
      mark(call.results().take_front(plan.results.size()), plan.results);
      mark_all(call.results().drop_front(plan.results.size()), derivatives);
    }
    if (call.attributes.through_memory) escape(derivatives);  // into the shadows, which the host reads
  }

  /// Foreign code, or the work of a GPU's fixed hardware.
  void visit_opaque(Instruction& instruction) {
    bool is_foreign = instruction.is(Op::Foreign) || instruction.is(Op::ForeignValue);
    Dependence dependence = lose(of_operands(instruction), is_foreign ? Loss::Foreign : Loss::Hardware, instruction,
                                 info(instruction.op()).name);
    if (instruction.has(Reads | Writes)) {
      const auto& texture = *cast<Global>(instruction.operand(0));
      if (instruction.has(Writes) && dependence) hold({&texture, {}, dependence});
      dependence = join(dependence, memory_.at(texture, {}));
    }
    mark_all(instruction.results(), dependence);
  }

  /// A `static` always can have one. The source's own derivative calls involve no other invocation, and bind nothing.
  bool can_have_shadow(const Global& memory) const {
    if (request_.purpose == Purpose::Exact) return false;
    if (memory.space() == Space::Private) return true;
    return request_.through_memory && (memory.space() == Space::Group || memory.shadow || analysis_.is_varied(memory));
  }

  Dependence contents(const Instruction& access, const Global& memory) {
    Dependence held = memory_.at(memory, part_path_of(access));
    if (is_lost(held) || !request_.through_memory || !analysis_.is_varied(memory)) return held;
    return request_.is_bypassed() ? analysis_.lose({Loss::ReadByRule, access.location, {}, memory.name}) : active;
  }

  void visit_access(Instruction& access) {
    const auto& memory = *cast<Global>(access.operand(0));
    for (auto [watched, loss] : activity_.watched) {
      if (watched == &memory && access.has(Writes)) escape(loss);
    }
    if (!holds_floats((access.has(Writes) ? access.operand(1) : access.result())->type())) return;
    Dependence old = contents(access, memory);
    bool is_atomic = access.has(Reads) && access.has(Writes);
    Dependence given = of_operands(access);
    // A backward sweep claims a cotangent by exchanging it for zero, and its tangent is claimed in the same way.
    bool is_linear = !is_atomic || access.is(Op::AtomicAdd) || access.is(Op::AtomicExchange);
    bool is_mirrored = is_linear && can_have_shadow(memory) && join(old, given);
    if (access.has(Reads)) {
      Dependence seen = is_atomic ? join(old, given) : old;
      bool is_followed = !is_atomic || (is_mirrored && !analysis_.finds_losses);
      mark(access.result(), is_followed ? seen : lose(seen, Loss::Atomic, access, memory.name));
    }
    if (access.has(Writes)) store(access, memory, old, given);
    if (!is_mirrored) return;
    activity_.mirrored.insert(&access);
    activity_.has_effects |= access.has(Writes);
    if (is_variable_space(memory.space())) activity_.variables.insert(&memory);
  }

  void store(const Instruction& access, const Global& memory, Dependence old, Dependence given) {
    bool always_replaces_all = access.is(Op::Write) && access.path().empty() && !access.parent()->parent();
    if (always_replaces_all && memory.space() == Space::Private && !request_.is_bypassed()) {
      memory_.forget_losses(memory);
      activity_.stored.forget_losses(memory);
    }
    const Value* addend = addend_of(access);
    if (request_.is_bypassed()) {
      // The shadow stays as it was, so it is wrong for whatever is overwritten.
      given = addend ? activity_.of(addend) : join(given, old);
    } else if (access.has(Reads) && !addend) {
      given = lose(join(given, old), Loss::Atomic, access, memory.name);
    } else if (!can_have_shadow(memory)) {
      given = lose(given, Loss::Memory, access, memory.name);
    }
    if (given == active && request_.through_memory && analysis_.is_varied(memory) && !request_.is_bypassed()) return;
    if (given) hold({&memory, analysis_.finds_losses ? part_path_of(access) : PartPath(), given});
  }

  Dependence passed_on(const Instruction& instruction) {
    auto is_tangent = [&](size_t index) { return activity_.of(instruction.operand(index)) != inactive; };
    if (request_.purpose == Purpose::Linearity && of_operands(instruction) && !is_linear(instruction, is_tangent)) {
      Dependence loss = lose(of_operands(instruction), Loss::NonlinearRule, instruction);
      if (!holds_floats(instruction.type())) escape(loss);  // a test or an index may steer anything
      return loss;
    }
    if (instruction.has(Stepwise)) return inactive;
    if (instruction.is(Op::Attach)) return activity_.of(instruction.operand(1));
    if (instruction.is(Op::Bitcast) && instruction.operand(0)->type() != instruction.type()) return inactive;
    bool is_of_rule = request_.purpose == Purpose::Exact || request_.purpose == Purpose::Linearity;
    if (instruction.is(Op::Detach) && !is_of_rule) return inactive;
    Dependence dependence = of_operands(instruction);
    return instruction.is(Op::Lose) && dependence == active ? past_marker(instruction) : dependence;
  }

  Dependence past_marker(const Instruction& marker) {
    auto reason = static_cast<Loss>(marker.attributes.literals.at(0));
    if (reason == Loss::Uncovered) {
      if (request_.purpose != Purpose::Bypassed) return active;
      return analysis_.lose({reason, marker.location, {}, marker.attributes.text});
    }
    bool is_harmless = reason == Loss::CustomSum && request_.purpose != Purpose::Reverse;
    return is_harmless || !analysis_.finds_losses ? active : lose(active, reason, marker, marker.attributes.text);
  }

  DependenceAnalysis& analysis_;
  Activity& activity_;
  const Request& request_;
  /// At the instruction that is being visited. Another invocation's stores count from the same point as one's own,
  /// since to read them any sooner would be a race.
  HeldInMemory memory_;
  size_t memory_changes_ = 0;
};

}  // namespace

const Value* addend_of(const Instruction& access) {
  if (access.is(Op::Accumulate) || access.is(Op::AtomicAdd)) return access.operand(1);
  const Instruction* sum = access.is(Op::Write) ? access.operand(1)->definition() : nullptr;
  if (!sum || !(sum->is(Op::Add) || sum->is(Op::Sub))) return nullptr;
  auto is_old_value = [&](const Value* value) {
    const Instruction* read = defined_by(value, Op::Read);
    return read && read->operand(0) == access.operand(0) && read->path() == access.path();
  };
  if (is_old_value(sum->operand(0))) return sum->operand(1);
  return sum->is(Op::Add) && is_old_value(sum->operand(1)) ? sum->operand(0) : nullptr;
}

void propagate(DependenceAnalysis& analysis, Activity& activity) { Propagation(analysis, activity).run(); }

}  // namespace ombre::autodiff
