#include "analysis/uniformity.h"

#include "analysis/call_graph.h"
#include "ir/loop.h"

namespace ombre {

using namespace ir;

namespace {

bool is_local(const Value* value) { return value->type()->is_memory() && value->type()->space == Space::Local; }

/// A wave is all the lanes that run in step.
bool is_same_across_wave(const Instruction& instruction) {
  switch (instruction.op()) {
    case Op::WaveSum:
    case Op::WaveMin:
    case Op::WaveMax:
    case Op::WaveBallot:
    case Op::WaveAllEqual:
    case Op::FirstLane:
    case Op::Length: return true;
    default: return false;
  }
}

/// Whether no two trips of the loops between an array and a write to it reach the same element.
bool is_distinct_in_each_trip(const Instruction& write, const Instruction& allocate) {
  Values path = write.path();
  for (const Region* region = write.parent(); region != allocate.parent(); region = region->outer()) {
    if (region->parent()->is(Op::Loop) && !llvm::is_contained(path, region->argument(0))) return false;
  }
  return true;
}

/// There may be one write, or one for each field of a record.
bool is_written_once(const Instruction& allocate) {
  bool holds_records = allocate.type()->element->element->is_struct();
  std::unordered_set<const Value*> fields;
  return llvm::all_of(allocate.result()->uses(), [&](const Use* use) {
    const Instruction& user = *use->user();
    if (user.is(Op::Read) || user.is(Op::Length)) return true;
    return user.is(Op::Write) && is_distinct_in_each_trip(user, allocate) &&
           fields.insert(holds_records ? user.path()[1] : nullptr).second;
  });
}

bool is_likely_consecutive(const Value* index, int depth) {
  const Instruction* definition = index->definition();
  if (!definition || depth == 0 || !index->type()->is_integer()) return false;
  auto operand_is = [&](size_t position) { return is_likely_consecutive(definition->operand(position), depth - 1); };
  switch (definition->op()) {
    case Op::ElementIndex: return true;
    case Op::Extract: {
      const Value* vector = definition->operand(0);
      bool is_thread = defined_by(vector, Op::DispatchThreadId) || defined_by(vector, Op::GroupThreadId);
      return is_thread && constant_integer(definition->operand(1)) == 0;
    }
    case Op::Convert:
    case Op::Bitcast:
    case Op::Sub: return operand_is(0);
    case Op::Add: return operand_is(0) != operand_is(1);
    default: return false;
  }
}

}  // namespace

bool is_likely_consecutive(const Value* index) { return is_likely_consecutive(index, 6); }

LaneModel::LaneModel(Module& module, bool lanes_share_a_group) : lanes_share_a_group(lanes_share_a_group) {
  for (Function* function : callees_first(module)) {
    if (function->result_types.empty()) continue;
    Uniformity uniformity(*function, std::vector<bool>(function->parameters().size()), *this);
    Values results = function->body().terminator().operands();
    if (llvm::any_of(results, [&](const Value* result) { return uniformity.is_varying(result); })) {
      varying_functions.insert(function);
    }
  }
}

Uniformity::Uniformity(Function& function, const std::vector<bool>& varying_parameters, const LaneModel& model)
    : model_(model) {
  for (Value* parameter : function.parameters()) {
    if (varying_parameters[parameter->index()] || is_local(parameter)) mark(parameter);
  }
  function.body().walk([&](Instruction& instruction) { seed(instruction); });
  while (!pending_.empty()) {
    Value* value = pending_.back();
    pending_.pop_back();
    for (const Use* use : value->uses()) propagate(*use->user(), use->index());
  }
}

bool Uniformity::is_varying(const Value* value) const {
  const auto* global = dyn_cast<Global>(value);
  return global ? global->space() == Space::Private : varying_.contains(value);
}

bool Uniformity::must_spare_other_lanes(const Instruction& write) const {
  const Instruction* allocate = write.operand(0)->definition();
  if (!allocate) return true;
  if (written_once_.contains(allocate)) return false;
  for (const Region* region = write.parent(); region != allocate->parent(); region = region->outer()) {
    if (is_divergent(*region->parent())) return true;
  }
  return false;
}

void Uniformity::seed(Instruction& instruction) {
  if (instruction.is(Op::Allocate) && is_written_once(instruction)) written_once_.insert(&instruction);
  bool is_atomic = instruction.has(Writes) && !instruction.results().empty();
  if (is_atomic || instruction.is(Op::Copy) || instruction.is(Op::Call)) {
    for (Value* operand : instruction.operands()) {
      if (is_local(operand)) mark(operand);
    }
  }
  bool may_be_shared = is_same_across_wave(instruction) || instruction.is(Op::WaveRead) ||
                       (instruction.is(Op::GroupId) && model_.lanes_share_a_group);
  if (is_atomic || (instruction.has(Varies) && !may_be_shared) ||
      (instruction.is(Op::Read) && is_varying(instruction.operand(0))) ||
      (instruction.is(Op::Call) && model_.varying_functions.contains(instruction.attributes.callee))) {
    mark_results(instruction);
  }
}

void Uniformity::mark(Value* value) {
  if (varying_.insert(value).second) pending_.push_back(value);
}

void Uniformity::mark_results(Instruction& instruction) {
  for (Value* result : instruction.results()) mark(result);
}

void Uniformity::mark_divergent(Instruction& control) {
  if (!divergent_.insert(&control).second) return;
  mark_results(control);
  for (Region* region : control.regions()) {
    region->walk([&](Instruction& write) {
      if (write.has(Writes) && is_local(write.operand(0)) && must_spare_other_lanes(write)) mark(write.operand(0));
    });
  }
}

void Uniformity::propagate(Instruction& user, size_t position) {
  if (user.is(Op::Yield)) {
    Instruction* owner = user.parent()->parent();
    if (owner && owner->is(Op::Loop)) {
      propagate_to_loop(*owner, position, true);
    } else if (owner) {
      mark(owner->result(position));
    }
  } else if (user.is(Op::Loop)) {
    propagate_to_loop(user, position, false);
  } else if (user.has(Structured)) {
    mark_divergent(user);
  } else if (!is_same_across_wave(user) && !(user.is(Op::WaveRead) && position == 0)) {
    mark_results(user);
    if (user.has(Writes) && is_local(user.operand(0))) mark(user.operand(0));
  }
}

void Uniformity::propagate_to_loop(Instruction& instruction, size_t position, bool is_yield) {
  Loop loop(instruction);
  if (position != 0) {
    mark(loop.carried(position - 1));
    mark(loop.result(position - 1));
    return;
  }
  mark_divergent(instruction);
  // Lanes join a reversed loop at different times, so each has come a different way.
  if (is_yield || !instruction.attributes.is_reversed) return;
  for (size_t number = 0; number < loop.carried_count(); ++number) mark(loop.carried(number));
}

}  // namespace ombre
