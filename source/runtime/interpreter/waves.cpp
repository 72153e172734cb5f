#include "runtime/interpreter/waves.h"

namespace ombre::runtime::interpreter {
namespace {

using ir::Op;
using Lanes = ir::ArrayRef<Invocation*>;

const Datum& operand(const Invocation* lane, size_t index = 0) {
  return lane->get(lane->waiting_at()->operands[index]);
}

Datum truth(bool value) { return {.lanes = {value}}; }

/// Zero for no lanes.
Datum fold(Op op, Lanes lanes, const ir::Type* type) {
  if (lanes.empty()) return {};
  Datum result = operand(lanes.front());
  for (const Invocation* lane : lanes.drop_front()) {
    for (uint32_t index = 0; index < type->width(); ++index) {
      lane->fold(*lane->waiting_at(), op, type->scalar, result, index, operand(lane), index);
    }
  }
  return result;
}

/// Of a lane that is not active, zero.
Datum read_lane(Lanes lanes, int64_t wanted) {
  auto found = llvm::find_if(lanes, [&](const Invocation* lane) { return lane->lane_index() == wanted; });
  return found == lanes.end() ? Datum() : operand(*found);
}

Datum ballot(Lanes lanes) {
  Datum bits;
  for (const Invocation* lane : lanes) bits.lanes[0] |= operand(lane).lanes[0] << lane->lane_index();
  return bits;
}

bool all_equal(Lanes lanes, ScalarKind kind) {
  return llvm::all_of(lanes, [&](const Invocation* lane) {
    return evaluate(Op::Eq, ScalarKind::Bool, {operand(lane).scalar(kind), operand(lanes[0]).scalar(kind)}).integer !=
           0;
  });
}

}  // namespace

void run_wave_op(Lanes lanes) {
  const Step& step = *lanes.front()->waiting_at();
  const ir::Type* type = step.source->type();
  auto give_each = [&](auto result_for) {
    for (size_t index = 0; index < lanes.size(); ++index) lanes[index]->slot(step.results.front()) = result_for(index);
  };
  auto give_all = [&](const Datum& result) { give_each([&](size_t) { return result; }); };
  switch (step.source->op()) {
    case Op::WaveSum: return give_all(fold(Op::Add, lanes, type));
    case Op::WaveMin: return give_all(fold(Op::Min, lanes, type));
    case Op::WaveMax: return give_all(fold(Op::Max, lanes, type));
    case Op::WaveBallot: return give_all(ballot(lanes));
    case Op::WaveAllEqual: return give_all(truth(all_equal(lanes, step.operands.front().kind)));
    case Op::WaveIsFirstLane: return give_each([](size_t index) { return truth(index == 0); });
    case Op::WaveRead:
      return give_each([&](size_t index) { return read_lane(lanes, operand(lanes[index], 1).lanes[0]); });
    case Op::WavePrefixSum:
      return give_each([&](size_t index) { return fold(Op::Add, lanes.take_front(index), type); });
    default: return give_each([&](size_t index) { return lanes[index]->compute(step); });
  }
}

}  // namespace ombre::runtime::interpreter
