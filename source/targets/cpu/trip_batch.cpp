#include "targets/cpu/trip_batch.h"

#include <unordered_set>

#include "analysis/ranges.h"
#include "ir/clone.h"
#include "passes/rewrite.h"

namespace ombre::cpu {

using namespace ir;

namespace {

constexpr int64_t fewest_batched_trips = 16;

bool is_repeatable_step(const Instruction& instruction) {
  if (is_elementwise(instruction.op())) return true;
  if (instruction.is(Op::Extract)) return defined_by(instruction.operand(0), Op::Read) != nullptr;
  return instruction.is(Op::Read) && instruction.operand(0)->type()->space == Space::Buffer &&
         instruction.operand(0)->type()->element->is_unsized();
}

/// The instructions of the body that follow from the index and from uniform scalars outside, in order.
std::vector<Instruction*> follow_index(Loop loop, const Uniformity& uniformity) {
  std::vector<Instruction*> steps;
  std::unordered_set<const Value*> known = {loop.index()};
  auto is_known = [&](const Value* value) {
    bool is_given = isa<Global>(value) || (value->type()->is_scalar() && !uniformity.is_varying(value));
    return known.contains(value) || (is_given && is_outside(value, loop.body()));
  };
  for (Instruction& instruction : loop.body()) {
    if (!is_repeatable_step(instruction) || !llvm::all_of(instruction.operands(), is_known)) continue;
    known.insert(instruction.result());
    steps.push_back(&instruction);
  }
  return steps;
}

Function& outline(Loop loop, const std::vector<Instruction*>& steps, const TripBatch& batch) {
  Values parameters = concat({loop.index()}, batch.inputs), results;
  for (const Instruction* instruction : batch.replaced) results.push_back(instruction->result());
  for (auto [buffer, index] : batch.prefetched) results.push_back(index);
  const Type* real = loop.body().module().types.f32();
  Function& function =
      loop.body().module().add_function("trips_ahead", types_of(parameters), TypeList(results.size(), real));
  Cloner cloner;
  cloner.map(parameters, function.parameters());
  Builder builder(function.body());
  for (const Instruction* step : steps) cloner.clone(builder, *step);
  for (Value*& result : results) {
    result = result->type() == real ? cloner[result] : builder.value(Op::Bitcast, real, {cloner[result]});
  }
  builder.yield(results);
  return function;
}

}  // namespace

std::optional<TripBatch> make_trip_batch(Loop loop, const Uniformity& uniformity) {
  if (range_of(loop.count()).greatest < fewest_batched_trips) return std::nullopt;
  TripBatch batch{};
  std::vector<Instruction*> steps, candidates = follow_index(loop, uniformity);
  std::unordered_set<const Value*> needed;
  for (Instruction* step : llvm::reverse(candidates)) {
    if (step->has(Transcendental) && step->type() == step->module().types.f32()) {
      batch.replaced.push_back(step);
    } else if (!needed.contains(step->result())) {
      continue;
    }
    steps.insert(steps.begin(), step);
    for (Value* operand : step->operands()) {
      bool is_input = operand->region() && is_outside(operand, loop.body());
      if (needed.insert(operand).second && is_input) batch.inputs.push_back(operand);
    }
  }
  if (batch.replaced.empty()) return std::nullopt;
  loop.body().walk([&](Instruction& read) {
    if (!read.is(Op::Read) || !is_repeatable_step(read) || needed.contains(read.result())) return;
    std::pair element(cast<Global>(read.operand(0)), read.path().front());
    bool is_listed = defined_by(element.second, Op::Read) && needed.contains(element.second) &&
                     !is_outside(element.second, loop.body());
    if (is_listed && !llvm::is_contained(batch.prefetched, element)) batch.prefetched.push_back(element);
  });
  batch.function = &outline(loop, steps, batch);
  return batch;
}

}  // namespace ombre::cpu
