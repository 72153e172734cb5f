#include "analysis/induction.h"

#include <array>
#include <utility>

#include "ir/evaluate.h"

namespace ombre {

using namespace ir;

namespace {

/// Evaluates scalars of one trip of a loop, within a bounded number of steps.
class TripEvaluator {
 public:
  TripEvaluator(Loop loop, int64_t index, const Induction::Trip& carried)
      : loop_(loop), index_(index), carried_(carried) {}

  std::optional<Scalar> of(const Value* value) {
    if (!value->type()->is_scalar() || --steps_left_ < 0) return std::nullopt;
    if (value == loop_.index()) return make_integer(ScalarKind::I32, index_);
    if (value->is_argument() && value->region() == &loop_.body()) value = carried_[value->index() - 1];
    if (!value) return std::nullopt;
    if (const auto* constant = dyn_cast<Constant>(value)) return to_scalar(*constant);
    const Instruction* source = value->definition();
    if (!source) return std::nullopt;
    if (!source->is(Op::If)) return is_elementwise(source->op()) ? of_elementwise(*source) : std::nullopt;
    std::optional<Scalar> condition = of(source->operand(0));
    if (!condition) return std::nullopt;
    return of(source->region(condition->integer ? 0 : 1).terminator().operand(value->index()));
  }

 private:
  std::optional<Scalar> of_elementwise(const Instruction& instruction) {
    std::array<Scalar, 3> operands;
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      std::optional<Scalar> operand = of(instruction.operand(index));
      if (!operand) return std::nullopt;
      operands[index] = *operand;
    }
    return evaluate(instruction.op(), instruction.type()->scalar, {operands.data(), instruction.operand_count()});
  }

  Loop loop_;
  int64_t index_;
  const Induction::Trip& carried_;
  int steps_left_ = 64;
};

}  // namespace

Induction::Induction(Loop loop) : loop_(loop) { facts_.assume(loop.again(), true); }

std::optional<InductionVariable> Induction::variable(size_t number) const {
  Value* carried = loop_.carried(number);
  Value* advanced = next(number);
  const Instruction* update = advanced->definition();
  if (!carried->type()->is_scalar() || !carried->type()->is_integer()) return std::nullopt;
  if (!update || !(update->is(Op::Add) || update->is(Op::Sub))) return std::nullopt;
  size_t base_at = update->is(Op::Add) && facts_.resolve(update->operand(1)) == carried ? 1 : 0;
  // The step is going to be used outside the arms that the facts are about.
  Value* step = facts_.resolve_in(*loop_.instruction().parent(), update->operand(1 - base_at));
  if (facts_.resolve(update->operand(base_at)) != carried || loop_.body().encloses(step->region())) return std::nullopt;
  return InductionVariable{number, step, update->is(Op::Sub), advanced};
}

Induction::Run Induction::simulate(size_t max_trips) const {
  Run run;
  Trip trip;
  for (size_t number = 0; number < loop_.carried_count(); ++number) {
    trip.push_back(dyn_cast<Constant>(loop_.initial(number)));
  }
  std::optional<int64_t> count = loop_.is_counted() ? constant_integer(loop_.count()) : std::nullopt;
  while (!run.has_ended && run.trips.size() < max_trips) {
    auto value_of = [&, index = run.trips.size()](const Value* value) {
      return TripEvaluator(loop_, index, trip).of(value);
    };
    bool tests_constant = count.has_value();
    for (Fact fact : facts_.all()) {
      std::optional<Scalar> truth = value_of(fact.condition);
      tests_constant |= truth.has_value();
      run.has_ended |= truth && (truth->integer != 0) != fact.truth;
    }
    if (!tests_constant) break;
    Trip following;
    for (size_t number = 0; number < trip.size(); ++number) {
      std::optional<Scalar> value = value_of(next(number));
      following.push_back(value ? to_constant(loop_.instruction().module(), *value) : nullptr);
    }
    run.trips.push_back(std::exchange(trip, std::move(following)));
    run.has_ended |= count && static_cast<int64_t>(run.trips.size()) >= *count;
  }
  return run;
}

}  // namespace ombre
