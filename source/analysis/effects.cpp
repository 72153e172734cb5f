#include "analysis/effects.h"

#include "analysis/call_graph.h"
#include "analysis/ranges.h"

namespace ombre {

using namespace ir;

namespace {

void add_once(std::vector<Global*>& globals, Global* global) {
  if (!llvm::is_contained(globals, global)) globals.push_back(global);
}

void add_access(Value* memory, std::vector<Global*>& globals, bool& is_indirect) {
  if (auto* global = dyn_cast<Global>(memory)) {
    add_once(globals, global);
  } else {
    is_indirect = true;
  }
}

/// Leaves out regions and callees.
void add_own_effects(const Instruction& instruction, EffectSummary& summary) {
  if (instruction.has(Reads) || (instruction.has(Pure) && !is_pure(instruction))) {
    add_access(instruction.operand(instruction.is(Op::Copy) ? 1 : 0), summary.reads, summary.reads_indirectly);
  }
  if (instruction.has(Writes)) add_access(instruction.operand(0), summary.writes, summary.writes_indirectly);
  summary.is_observable |= instruction.has(Observable);
  summary.is_convergent |= instruction.has(Convergent);
  summary.may_misbehave = summary.may_misbehave || instruction.is(Op::Loop) ||
                          instruction.has(Addressed | GpuOnly | Checks) ||
                          (instruction.has(Indexes) && !is_in_bounds(instruction));
  if (instruction.attributes.through_memory) {
    // It will work on shadows, which no instruction names yet.
    summary.reads_indirectly = summary.writes_indirectly = true;
  }
}

bool has_user_rule(const Function& function) { return function.rules.any() && !function.rules.is_builtin; }

}  // namespace

bool is_pure(const Instruction& instruction) {
  if (!instruction.is(Op::Length)) return instruction.has(Pure);
  const Type* measured = instruction.operand(0)->type();
  return !measured->is_memory() || measured->space != Space::Local;
}

bool EffectSummary::clobbers(const EffectSummary& reader) const {
  if (reader.reads_indirectly && (clobbers_all() || !writes.empty())) return true;
  return llvm::any_of(reader.reads, [&](const Global* global) {
    return is_writable(global->space()) && (clobbers_all() || llvm::is_contained(writes, global));
  });
}

void EffectSummary::include(const EffectSummary& other) {
  for (Global* global : other.reads) add_once(reads, global);
  for (Global* global : other.writes) add_once(writes, global);
  reads_indirectly |= other.reads_indirectly;
  writes_indirectly |= other.writes_indirectly;
  is_observable |= other.is_observable;
  is_convergent |= other.is_convergent;
  has_user_rule |= other.has_user_rule;
  may_misbehave |= other.may_misbehave;
}

void Effects::add(const Instruction& instruction, EffectSummary& summary) {
  if (is_pure(instruction) && !instruction.has(Indexes | Addressed | GpuOnly | Checks)) return;
  add_own_effects(instruction, summary);
  for (Region* region : instruction.regions()) {
    for (const Instruction& inner : *region) add(inner, summary);
  }
  if (!instruction.has(Calls)) return;
  Function& callee = *instruction.attributes.callee;
  bool had_user_rule = summary.has_user_rule;
  summary.include(instruction.has(Derivative) ? of_derivative(callee) : of(callee));
  summary.has_user_rule =
      instruction.attributes.is_passive ? had_user_rule : summary.has_user_rule || has_user_rule(callee);
}

EffectSummary Effects::of(const Instruction& instruction) {
  EffectSummary summary;
  add(instruction, summary);
  return summary;
}

const EffectSummary& Effects::of(Function& function) {
  if (auto found = bodies_.find(&function); found != bodies_.end()) return found->second;
  EffectSummary summary;
  for (const Instruction& instruction : function.body()) add(instruction, summary);
  return bodies_[&function] = std::move(summary);
}

// Rules may lead round in a circle, so this cannot build on the summaries of callees.
const EffectSummary& Effects::of_derivative(Function& function) {
  auto [entry, is_new] = derivatives_.try_emplace(&function);
  EffectSummary& summary = entry->second;
  if (!is_new) return summary;
  for (Function* reached : callees_first(&function)) {
    summary.has_user_rule |= has_user_rule(*reached);
    reached->body().walk([&](Instruction& instruction) { add_own_effects(instruction, summary); });
  }
  return summary;
}

bool Effects::is_removable(const Instruction& instruction) {
  if (instruction.has(Terminator | Writes | Observable)) return false;
  if (!instruction.has(Calls | Structured)) return true;
  EffectSummary summary = of(instruction);
  return !summary.has_effects() && !summary.has_user_rule;
}

bool Effects::is_speculatable(const Instruction& instruction) {
  if (instruction.has(Terminator | Allocates)) return false;
  EffectSummary summary = of(instruction);
  if (summary.has_effects() || summary.is_convergent || summary.has_user_rule || summary.may_misbehave) return false;
  // The skipped read may be what keeps the program from racing with another invocation.
  return llvm::none_of(summary.reads, [](const Global* global) {
    return is_writable(global->space()) && global->space() != Space::Private;
  });
}

bool Effects::is_written(const Global& global) {
  if (!is_writable(global.space())) return false;
  auto [entry, is_new] = is_written_.try_emplace(&global);
  if (is_new) {
    // A handle that goes anywhere else may be written there.
    entry->second = llvm::any_of(global.uses(), [](const Use* use) {
      const Instruction& user = *use->user();
      return !user.is(Op::Read) && !user.is(Op::Length) && !(user.is(Op::Copy) && use->index() == 1);
    });
  }
  return entry->second;
}

}  // namespace ombre
