#include "passes/split_small_arrays.h"

#include <llvm/ADT/EquivalenceClasses.h>

#include <unordered_map>
#include <unordered_set>

#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "passes/forward_parts.h"
#include "passes/remove_dead_code.h"
#include "passes/rewrite.h"
#include "passes/split_values.h"

namespace ombre {

using namespace ir;

namespace {

constexpr uint32_t max_length = 64;
constexpr uint64_t max_scalars = 256;
constexpr uint32_t max_selected_length = 4;

bool is_access(const Instruction& instruction) { return instruction.is(Op::Extract) || instruction.is(Op::Insert); }
bool is_marker(const Instruction& instruction) { return instruction.is(Op::Detach); }

bool can_index_among_parts(const Instruction& access) {
  const Type* type = access.operand(0)->type();
  const Value* index = access.operand(access.path_start());
  bool is_tiny = type->length <= max_selected_length && type->element->is_primitive();
  return (is_tiny || isa<Constant>(index)) && is_in_bounds(type, index);
}

/// Groups the small arrays that flow into each other. A group is split as a whole or not at all.
class ArrayGroups {
 public:
  explicit ArrayGroups(const CallGraph& graph) : graph_(graph) {
    for (Function* function : graph.callees_first()) {
      function->body().walk([&](Instruction& instruction) { visit(instruction); });
    }
    for (const Value* array : indexed_at_run_time_) kept_.insert(groups_.getOrInsertLeaderValue(array));
  }

  bool should_split(const Value* value) const {
    if (!is_small_array(value->type())) return false;
    auto leader = groups_.findLeader(value);
    return leader != groups_.member_end() && !kept_.contains(*leader);
  }

 private:
  void join(const Value* value, const Value* source) {
    if (is_small_array(value->type())) groups_.unionSets(value, isa<Constant>(source) ? value : source);
  }

  void join_all(ArrayRef<Value*> values, const Instruction& sender) {
    for (size_t index = 0; index < values.size(); ++index) join(values[index], sender.operand(index));
  }

  void visit(Instruction& instruction) {
    if (instruction.is(Op::Insert) || is_marker(instruction)) join(instruction.result(), instruction.operand(0));
    if (is_access(instruction) && is_small_array(instruction.operand(0)->type())) {
      const Value* array = instruction.is(Op::Insert) ? instruction.result() : instruction.operand(0);
      if (!can_index_among_parts(instruction)) {
        indexed_at_run_time_.push_back(array);
      } else if (array->region()) {
        groups_.insert(array);
      }
    }
    for (Region* region : instruction.regions()) join_all(instruction.results(), region->terminator());
    if (instruction.is(Op::Loop)) {
      join_all(instruction.results(), instruction);
      join_all(instruction.region().arguments(), instruction.region().terminator());
      for (const Value* result : instruction.results()) join(result, instruction.region().argument(result->index()));
    }
    if (instruction.is(Op::Call) && !graph_.is_pinned(*instruction.attributes.callee)) {
      Function& callee = *instruction.attributes.callee;
      join_all(callee.parameters(), instruction);
      join_all(instruction.results(), callee.body().terminator());
      for (const Value* result : instruction.results()) join(result, first_call(instruction).result(result->index()));
    }
  }

  /// Ties the results of all calls together even where the callee yields a constant.
  const Instruction& first_call(const Instruction& call) {
    return *first_calls_.try_emplace(call.attributes.callee, &call).first->second;
  }

  const CallGraph& graph_;
  llvm::EquivalenceClasses<const Value*> groups_;
  std::vector<const Value*> indexed_at_run_time_;
  std::unordered_set<const Value*> kept_;
  std::unordered_map<const Function*, const Instruction*> first_calls_;
};

void mark_each_part(Instruction& marker) {
  Builder builder = Builder::before(marker);
  Values parts = parts_of(builder, marker.operand(0));
  for (Value*& part : parts) part = builder.value(marker.op(), part->type(), {part});
  replace(marker, builder.construct(marker.type(), parts));
}

bool needs_splitting(const Instruction& instruction, const ArrayGroups& groups) {
  if (instruction.is(Op::Extract)) {
    return !isa<Constant>(instruction.operand(1)) && groups.should_split(instruction.operand(0));
  }
  return (instruction.is(Op::Insert) || is_marker(instruction)) && groups.should_split(instruction.result());
}

bool split_outer_level(const CallGraph& graph) {
  ArrayGroups groups(graph);
  std::vector<Instruction*> operations;
  for (Function* function : graph.callees_first()) {
    function->body().walk([&](Instruction& instruction) {
      if (needs_splitting(instruction, groups)) operations.push_back(&instruction);
    });
  }
  bool changed = split_passed_values(graph, [&](const Value* value) { return groups.should_split(value); });
  for (Instruction* operation : operations) {
    is_marker(*operation) ? mark_each_part(*operation) : index_among_parts(*operation);
  }
  return changed || !operations.empty();
}

}  // namespace

bool is_small_array(const Type* type) {
  if (!type->is_array() || type->length == 0 || type->length > max_length) return false;
  return scalar_count(type) <= max_scalars && (!type->element->is_array_or_tape() || is_small_array(type->element));
}

bool split_small_arrays(Module& module) {
  bool changed = false;
  for (; split_outer_level(CallGraph(module)); changed = true) {
    rewrite(module, forward_parts);
    remove_dead_code(module);
  }
  return changed;
}

}  // namespace ombre
