#include "autodiff/checkpoints.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

// A stack is the index of its top slot, then an array of trip numbers, then an array for each value of the state.
constexpr size_t top_at = 0;
constexpr size_t trips_at = 1;
constexpr size_t states_at = 2;

/// Makes `next_checkpoint(from, to, slots)`: the trip at which to take the next checkpoint on the way from the one at
/// `from` to trip `to`, with `slots` slots from that one up; or -1.
///
/// With reach(s, t) = (s + t)! / (s! t!) and the least t for which reach(s, t) covers the n trips, the best stride is
/// min(reach(s, t - 1), n - reach(s - 1, t - 1)). Floats cannot overflow here, and any stride gives right states.
Function& make_planner(Module& module) {
  const Type* i32 = module.types.i32();
  Function& planner = module.add_function("next_checkpoint", {i32, i32, i32}, {i32});
  Value* from = planner.parameters()[0];
  Value* slots = planner.parameters()[2];
  Value* one = module.real(module.types.f32(), 1);
  Builder outside(planner.body());
  Value* distance = outside.sub(planner.parameters()[1], from);
  Value* is_possible = outside.apply(
      Op::And, {outside.apply(Op::Gt, {distance, module.i32(0)}), outside.apply(Op::Gt, {slots, module.i32(1)})});
  Instruction& choice = outside.branch(is_possible, {i32});
  outside.yield(choice.results());
  Builder(choice.region(1)).yield({module.i32(-1)});

  Builder builder(choice.region(0));
  Value* trips = builder.add(builder.convert(distance, ScalarKind::F32), one);
  Value* s = builder.convert(slots, ScalarKind::F32);
  Loop search = builder.loop(module.i32(Loop::no_count), {one, one, one});
  Builder inside(search.body());
  Value* t = inside.add(inside.convert(search.index(), ScalarKind::F32), one);
  Value* previous = search.carried(0);
  Value* reach = inside.apply(Op::Round, {inside.div(inside.mul(previous, inside.add(s, t)), t)});
  Value* with_one_less = inside.div(inside.mul(previous, s), inside.sub(inside.add(s, t), one));
  inside.yield({inside.apply(Op::Lt, {reach, trips}), reach, previous, with_one_less});

  Value* best = builder.apply(Op::Min, {search.result(1), builder.sub(trips, search.result(2))});
  Value* stride = builder.convert(builder.apply(Op::Round, {best}), ScalarKind::I32);
  stride = builder.apply(Op::Min, {builder.apply(Op::Max, {stride, module.i32(1)}), distance});
  builder.yield({builder.add(from, stride)});
  return planner;
}

/// The schedule never leaves the stack. This shows as much to the targets, which then check no index into it.
Value* slot_of(Builder& builder, const Values& stack, Value* top) {
  Value* last = builder.module().u32(stack[trips_at]->type()->length - 1);
  return builder.apply(Op::Min, {builder.convert(top, ScalarKind::U32), last});
}

Values pushed(Builder& builder, const Values& stack, Value* top, Value* trip, const Values& state) {
  Value* slot = slot_of(builder, stack, top);
  Values result{top, builder.insert(stack[trips_at], trip, {slot})};
  for (size_t index = 0; index < state.size(); ++index) {
    result.push_back(builder.insert(stack[states_at + index], state[index], {slot}));
  }
  return result;
}

}  // namespace

Checkpoints::Checkpoints(Module& module, uint32_t slots) : slots_(slots), planner_(make_planner(module)) {}

Values Checkpoints::initial_stack(Builder& builder, const Values& state) const {
  Value* zero = builder.module().i32(0);
  Values empty{zero};
  for (const Value* element : concat({zero}, state)) {
    empty.push_back(builder.value(Op::Undefined, builder.types().array(element->type(), slots_)));
    empty.back()->name = "checkpoints";
  }
  return pushed(builder, empty, zero, zero, state);
}

Value* Checkpoints::plan_next(Builder& builder, Value* from, Value* to, Value* top) const {
  return builder.call(planner_, {from, to, builder.sub(builder.module().i32(slots_), top)}).result();
}

Values Checkpoints::restore(Builder& builder, Value* trip, Values& stack, Step step) const {
  Value* one = builder.module().i32(1);
  Value*& top = stack[top_at];
  Value* is_spent = builder.apply(Op::Gt, {builder.extract(stack[trips_at], {slot_of(builder, stack, top)}), trip});
  top = builder.select(is_spent, builder.sub(top, one), top);
  Value* slot = slot_of(builder, stack, top);
  Value* start = builder.extract(stack[trips_at], {slot});
  Values state;
  for (Value* slots : llvm::drop_begin(stack, states_at)) state.push_back(builder.extract(slots, {slot}));

  // The replay carries the state, the stack, and the trip of the next checkpoint.
  auto advance = [&](Builder& inside, Value* index, const Values& carried) {
    ArrayRef<Value*> schedule = ArrayRef<Value*>(carried).drop_front(state.size());
    Value* current = inside.add(start, index);
    Values next = step(inside, current, ArrayRef<Value*>(carried).take_front(state.size()).vec());
    Value* reached = inside.add(current, one);
    Instruction& choice = inside.branch(inside.apply(Op::Eq, {reached, schedule.back()}), types_of(schedule));
    Builder pushing(choice.region(0), inside.location);
    Value* higher = pushing.add(schedule[top_at], one);
    Values grown = pushed(pushing, schedule.vec(), higher, reached, next);
    pushing.yield(concat(grown, {plan_next(pushing, reached, trip, higher)}));
    Builder(choice.region(1), inside.location).yield(schedule);
    return concat(next, choice.results());
  };
  Value* first_checkpoint = plan_next(builder, start, trip, top);
  Values last = builder.repeat(builder.sub(trip, start), concat(concat(state, stack), {first_checkpoint}), advance);
  stack = ArrayRef<Value*>(last).slice(state.size(), stack.size()).vec();
  last.resize(state.size());
  return last;
}

}  // namespace ombre::autodiff
