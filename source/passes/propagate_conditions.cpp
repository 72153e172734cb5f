#include "passes/propagate_conditions.h"

#include "analysis/conditions.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

Value* known_value(Value* value, Region& place, const Facts& facts) {
  // An older version of an array may have been overwritten in place since.
  if (!value->type()->is_primitive()) return value;
  if (value->type()->is_bool()) {
    if (std::optional<bool> truth = facts.truth_of(value)) return place.module().boolean(*truth);
  }
  return facts.resolve_in(place, value);
}

bool use_facts(Instruction& instruction, const Facts& facts) {
  bool changed = false;
  for (size_t index = 0; index < instruction.operand_count(); ++index) {
    Value* operand = instruction.operand(index);
    Value* known = operand->region() ? known_value(operand, *instruction.parent(), facts) : operand;
    if (known == operand) continue;
    instruction.set_operand(index, known);
    changed = true;
  }
  return changed;
}

bool propagate(Region& region, Facts& facts) {
  bool changed = false;
  size_t fact_count = facts.all().size();
  for (Instruction& instruction : region) {
    if (fact_count > 0) changed |= use_facts(instruction, facts);
    for (Region* inner : instruction.regions()) {
      if (instruction.is(Op::If)) facts.assume(instruction.operand(0), inner == &instruction.region(0));
      changed |= propagate(*inner, facts);
      facts.keep_first(fact_count);
    }
  }
  return changed;
}

}  // namespace

bool propagate_conditions(Function& function) {
  Facts facts;
  return propagate(function.body(), facts);
}

bool propagate_conditions(Module& module) {
  return run_on_functions(module, [](Function& function) { return propagate_conditions(function); });
}

}  // namespace ombre
