#include "runtime/interpreter/last_uses.h"

namespace ombre::runtime::interpreter {

LastUses::LastUses(ir::Function& function) { visit(function.body(), 0); }

ir::ArrayRef<ir::Value*> LastUses::ending_at(const ir::Instruction& instruction) const {
  auto found = ending_.find(&instruction);
  if (found == ending_.end()) return {};
  return found->second;
}

/// A value from outside a loop is needed again by the next trip.
bool LastUses::ends_here(const ir::Value* value, uint32_t loop_depth) const {
  return loop_depths_.at(value->region()) == loop_depth;
}

ir::Values LastUses::visit(ir::Region& region, uint32_t loop_depth) {
  loop_depths_[&region] = loop_depth;
  ir::Values from_outside;
  for (ir::Instruction* at = &region.terminator(); at; at = at->previous()) {
    for (ir::Value* value : visit(*at, loop_depth)) {
      if (ends_here(value, loop_depth)) ending_[at].push_back(value);
      if (value->region() != &region) from_outside.push_back(value);
    }
  }
  return from_outside;
}

ir::Values LastUses::visit(ir::Instruction& instruction, uint32_t loop_depth) {
  // Only one of several regions runs, so each starts from what is live after the instruction.
  ir::Values captured;
  for (ir::Region* region : instruction.regions()) {
    for (ir::Value* value : visit(*region, loop_depth + instruction.is(ir::Op::Loop))) {
      live_.erase(value);
      captured.push_back(value);
    }
  }
  ir::Values first_met;
  for (ir::Value* value : captured) {
    if (live_.insert(value).second) first_met.push_back(value);
  }
  for (size_t index = instruction.operand_count(); index-- > 0;) {
    ir::Value* value = instruction.operand(index);
    bool is_aggregate = value->type()->is_array_or_tape() || value->type()->is_struct();
    if (!is_aggregate || !value->region() || !live_.insert(value).second) continue;
    first_met.push_back(value);
    if (!ends_here(value, loop_depth)) continue;
    movable_.try_emplace(&instruction, instruction.operand_count()).first->second[index] = true;
  }
  return first_met;
}

}  // namespace ombre::runtime::interpreter
