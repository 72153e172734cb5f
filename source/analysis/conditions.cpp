#include "analysis/conditions.h"

namespace ombre {

using namespace ir;

namespace {

/// Keeps a long chain of exit flags from costing its square.
constexpr size_t max_facts_per_assumption = 32;

bool is_choice(const Instruction* instruction) {
  return instruction && (instruction->is(Op::If) || instruction->is(Op::Select));
}

Value* alternative(const Value* chosen, bool condition) {
  const Instruction& choice = *chosen->definition();
  if (choice.is(Op::Select)) return choice.operand(condition ? 1 : 2);
  return choice.region(condition ? 0 : 1).terminator().operand(chosen->index());
}

}  // namespace

void Facts::assume(Value* condition, bool truth) {
  std::vector<Fact> pending = {{condition, truth}};
  for (size_t next = 0; next < pending.size() && next < max_facts_per_assumption; ++next) {
    Fact fact = pending[next];
    if (isa<Constant>(fact.condition) || !truths_.emplace(fact.condition, fact.truth).second) continue;
    facts_.push_back(fact);
    add_consequences(fact, pending);
  }
}

void Facts::add_consequences(Fact fact, std::vector<Fact>& pending) const {
  const Instruction* source = fact.condition->definition();
  if (!source) return;
  if (source->is(Op::Not)) {
    pending.push_back({source->operand(0), !fact.truth});
  } else if (source->is(fact.truth ? Op::And : Op::Or)) {
    pending.push_back({source->operand(0), fact.truth});
    pending.push_back({source->operand(1), fact.truth});
  } else if (is_choice(source)) {
    for (bool taken : {true, false}) {
      Value* other = alternative(fact.condition, !taken);
      std::optional<bool> other_truth = other == source->operand(0) ? !taken : truth_of(other);
      if (other_truth != !fact.truth && truth_of(source->operand(0)) != taken) continue;
      pending.push_back({source->operand(0), taken});
      pending.push_back({alternative(fact.condition, taken), fact.truth});
      return;
    }
  }
}

void Facts::keep_first(size_t count) {
  for (; facts_.size() > count; facts_.pop_back()) truths_.erase(facts_.back().condition);
}

std::optional<bool> Facts::truth_of(const Value* condition) const {
  if (std::optional<int64_t> constant = constant_integer(condition)) return *constant != 0;
  auto found = truths_.find(condition);
  return found == truths_.end() ? std::nullopt : std::optional(found->second);
}

Value* Facts::choice_behind(const Value* value) const {
  if (!is_choice(value->definition())) return nullptr;
  std::optional<bool> condition = truth_of(value->definition()->operand(0));
  return condition ? alternative(value, *condition) : nullptr;
}

Value* Facts::resolve(Value* value) const {
  while (Value* chosen = choice_behind(value)) value = chosen;
  return value;
}

Value* Facts::resolve_in(const Region& place, Value* value) const {
  for (Value* chosen = choice_behind(value); chosen; chosen = choice_behind(chosen)) {
    if (!chosen->region() || chosen->region()->encloses(&place)) value = chosen;
  }
  return value;
}

Op mirrored(Op comparison) {
  switch (comparison) {
    case Op::Lt: return Op::Gt;
    case Op::Le: return Op::Ge;
    case Op::Gt: return Op::Lt;
    case Op::Ge: return Op::Le;
    default: return comparison;
  }
}

Op negated(Op comparison) {
  switch (comparison) {
    case Op::Lt: return Op::Ge;
    case Op::Le: return Op::Gt;
    case Op::Gt: return Op::Le;
    case Op::Ge: return Op::Lt;
    default: return comparison == Op::Eq ? Op::Ne : Op::Eq;
  }
}

}  // namespace ombre
