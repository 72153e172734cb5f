#include "passes/unroll_loops.h"

#include <fmt/core.h>

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "analysis/induction.h"
#include "base/diagnostics.h"
#include "ir/clone.h"
#include "passes/rewrite.h"
#include "passes/split_small_arrays.h"

namespace ombre {

using namespace ir;

namespace {

constexpr size_t max_requested_trips = 4096;
/// Of a whole function, since requests on nested loops multiply.
constexpr uint64_t max_requested_size = 500000;
constexpr size_t max_chosen_trips = 32;
constexpr int max_index_depth = 4;
constexpr size_t max_chosen_trips_with_exits = 8;
/// The least sizes of a body that `keeps_long_bodies` applies to, and of all its copies.
constexpr uint64_t long_body_size = 64;
constexpr uint64_t long_unrolled_size = 480;

/// Emits copies of a loop's body, one after the other.
class TripEmitter {
 public:
  /// `trips` is the number that have run before.
  TripEmitter(Loop loop, Builder& builder, Value* trips, ArrayRef<Value*> carried)
      : loop_(loop), builder_(builder), state_(concat({builder.module().boolean(true), trips}, carried)) {}

  Value* again() const { return state_.front(); }
  /// The number of trips that have run, then the carried values: the results of the loop if it ended here.
  ArrayRef<Value*> results() const { return ArrayRef<Value*>(state_).drop_front(); }

  /// `trip` counts from zero, also in a reversed loop.
  void emit(Value* trip, const Induction::Trip& known = {}) {
    if (constant_integer(again()) == 1) {
      state_ = copy_body(builder_, trip, known);
      return;
    }
    Instruction& guard = builder_.branch(again(), types_of(state_));
    Builder inside(guard.region(0), builder_.location);
    inside.yield(copy_body(inside, trip, known));
    Builder(guard.region(1), builder_.location).yield(concat({builder_.module().boolean(false)}, results()));
    state_ = guard.results();
  }

 private:
  Values copy_body(Builder& builder, Value* trip, const Induction::Trip& known) const {
    Value* trips = builder.add(trip, builder.module().i32(1));
    Values arguments = results().vec();
    arguments.front() = loop_.instruction().attributes.is_reversed ? builder.sub(loop_.count(), trips) : trip;
    for (size_t number = 0; number < known.size(); ++number) {
      if (known[number]) arguments[number + 1] = known[number];
    }
    Values state = Cloner().clone_body(builder, loop_.body(), arguments);
    state.insert(state.begin() + 1, trips);
    return state;
  }

  Loop loop_;
  Builder& builder_;
  Values state_;
};

void unroll_fully(Loop loop, const std::vector<Induction::Trip>& trips) {
  Builder builder = Builder::before(loop.instruction());
  TripEmitter emitter(loop, builder, builder.module().i32(0), loop.instruction().operands(1));
  for (size_t trip = 0; trip < trips.size(); ++trip) emitter.emit(builder.module().i32(trip), trips[trip]);
  loop.instruction().replace_with(emitter.results());
}

/// Emits a loop that does `factor` of the original's trips at a time. `state` is a `TripEmitter`'s, before and after.
Values emit_grouped_loop(Loop original, Builder& builder, Value* count, Value* first_trip, uint32_t factor,
                         const Values& state) {
  Module& module = builder.module();
  Loop grouped = builder.loop(count, state);
  grouped.instruction().attributes.unroll = Attributes::unroll_never;
  Builder inside(grouped.body(), builder.location);
  TripEmitter emitter(original, inside, grouped.carried(1), ArrayRef<Value*>(grouped.body().arguments()).drop_front(3));
  Value* base = inside.add(inside.mul(grouped.index(), module.i32(factor)), first_trip);
  for (uint32_t offset = 0; offset < factor; ++offset) emitter.emit(inside.add(base, module.i32(offset)));
  inside.yield(concat({emitter.again(), emitter.again()}, emitter.results()));
  return grouped.instruction().results().drop_front().vec();
}

void unroll_partly(Loop loop, uint32_t factor) {
  Builder builder = Builder::before(loop.instruction());
  Module& module = builder.module();
  Value* zero = module.i32(0);
  Values state = concat({module.boolean(true), zero}, loop.instruction().operands(1));
  if (loop.is_counted()) {
    Value* count = builder.apply(Op::Max, {loop.count(), zero});
    Value* left_over = builder.apply(Op::Rem, {count, module.i32(factor)});
    state = emit_grouped_loop(loop, builder, builder.div(count, module.i32(factor)), zero, factor, state);
    Value* remaining = builder.select(state.front(), left_over, zero);
    state = emit_grouped_loop(loop, builder, remaining, builder.sub(count, left_over), 1, state);
  } else {
    state = emit_grouped_loop(loop, builder, loop.count(), zero, factor, state);
  }
  loop.instruction().replace_with(ArrayRef<Value*>(state).drop_front());
}

bool depends_on(const Value* value, const Value* index, int depth) {
  if (value == index) return true;
  const Instruction* source = value->definition();
  if (depth == 0 || !source || !is_elementwise(source->op())) return false;
  return llvm::any_of(source->operands(), [&](const Value* operand) { return depends_on(operand, index, depth - 1); });
}

struct BodyShape {
  bool has_loop = false;
  bool indexes_small_value = false;
  bool indexes_array_in_memory = false;
};

BodyShape shape_of(Loop loop, uint64_t largest_array) {
  BodyShape shape;
  loop.body().walk([&](Instruction& instruction) {
    shape.has_loop |= instruction.is(Op::Loop);
    if (!instruction.has(Indexes) || !instruction.has(Pure)) return;
    const Type* type = instruction.operand(0)->type();
    bool is_in_memory = type->is_array() && scalar_count(type) > largest_array;
    if (!is_in_memory && !type->is_vector() && !is_small_array(type)) return;
    bool& indexes = is_in_memory ? shape.indexes_array_in_memory : shape.indexes_small_value;
    for (const Value* step : instruction.path()) indexes |= depends_on(step, loop.index(), max_index_depth);
  });
  return shape;
}

/// Whether nothing would fold if `index` were a constant.
bool only_picks_elements(const Value* index, int depth) {
  return llvm::all_of(index->uses(), [&](const Use* use) {
    const Instruction& user = *use->user();
    if (user.has(Indexes)) {
      const Value* aggregate = user.operand(0);
      bool is_table =
          isa<Constant>(aggregate) || (aggregate->type()->is_memory() && aggregate->type()->space == Space::Table);
      return use->index() >= user.path_start() && !is_table && !aggregate->type()->is_vector();
    }
    bool is_offset = user.is(Op::Add) || user.is(Op::Mul) || (user.is(Op::Convert) && user.type()->is_integer());
    return is_offset && depth > 0 && only_picks_elements(user.result(), depth - 1);
  });
}

class Unroller {
 public:
  Unroller(Function& function, UnrollLimits limits) : function_(function), limits_(limits) {}

  bool run() {
    bool changed = false;
    for (Loop loop : loops_inside_out(function_)) {
      uint32_t request = loop.instruction().attributes.unroll;
      if (request == Attributes::unroll_fully) {
        changed |= unroll_on_request(loop);
      } else if (request == 0) {
        changed |= unroll_by_cost(loop);
      } else if (request != Attributes::unroll_never) {
        changed |= unroll_by_factor(loop, request);
      }
    }
    return changed;
  }

 private:
  static Induction::Run simulate(Loop loop, size_t max_trips) {
    std::optional<int64_t> count = constant_integer(loop.count());
    if (!count || *count <= 0) return {};
    if (loop.may_exit_early()) return Induction(loop).simulate(max_trips);
    return {std::vector<Induction::Trip>(std::min<size_t>(*count, max_trips)),
            static_cast<size_t>(*count) <= max_trips};
  }

  [[noreturn]] static void refuse(Loop loop, const std::string& reason) {
    fail(loop.instruction().location, "unroll-limit", "cannot unroll this loop: " + reason,
         "remove the request to unroll it; the loop is differentiable without one");
  }

  void account_for(Loop loop, size_t copies) {
    if (!size_) size_ = code_size(function_.body());
    *size_ += code_size(loop.body()) * (copies - 1);
    if (*size_ > max_requested_size)
      refuse(loop, fmt::format("its function would pass {} instructions", max_requested_size));
  }

  bool keep_if_long(Loop loop, size_t trips) const {
    if (!limits_.keeps_long_bodies || loop.may_exit_early()) return false;
    uint64_t size = code_size(loop.body());
    if (size < long_body_size || size * trips < long_unrolled_size || trips < 4) return false;
    if (!only_picks_elements(loop.index(), max_index_depth) || Effects().of(loop.instruction()).is_convergent)
      return false;
    loop.instruction().attributes.unroll = Attributes::unroll_never;
    return true;
  }

  bool unroll_on_request(Loop loop) {
    Induction::Run run = simulate(loop, max_requested_trips + 1);
    if (run.trips.size() > max_requested_trips)
      refuse(loop, fmt::format("it runs more than {} times", max_requested_trips));
    if (!run.has_ended) return false;
    account_for(loop, run.trips.size());
    if (keep_if_long(loop, run.trips.size())) return false;
    unroll_fully(loop, run.trips);
    return true;
  }

  bool unroll_by_factor(Loop loop, uint32_t factor) {
    factor = std::min<uint32_t>(factor, max_requested_trips);
    if (constant_integer(loop.count()).value_or(Loop::no_count) <= factor) return unroll_on_request(loop);
    if (!limits_.unrolls_partly) return false;
    // Invocations with different counts would no longer be on the same trip together.
    if (!isa<Constant>(loop.count()) && Effects().of(loop.instruction()).is_convergent) return false;
    account_for(loop, factor + 1);
    unroll_partly(loop, factor);
    return true;
  }

  bool unroll_by_cost(Loop loop) {
    // A loop with no count may have a last trip that only tests, and still be free of other exits.
    bool has_exits = loop.is_counted() && loop.may_exit_early();
    Induction::Run run = simulate(loop, has_exits ? max_chosen_trips_with_exits : max_chosen_trips);
    if (!run.has_ended) return false;
    BodyShape shape = shape_of(loop, limits_.largest_array);
    if (shape.indexes_array_in_memory && run.trips.size() > limits_.largest_array) return false;
    uint64_t size = run.trips.size() * code_size(loop.body());
    if (size > (shape.indexes_small_value ? limits_.indexing_size : shape.has_loop ? 0 : limits_.size)) return false;
    if (keep_if_long(loop, run.trips.size())) return false;
    unroll_fully(loop, run.trips);
    return true;
  }

  Function& function_;
  UnrollLimits limits_;
  std::optional<uint64_t> size_;
};

}  // namespace

bool unroll_loops(Function& function, UnrollLimits limits) { return Unroller(function, limits).run(); }

bool unroll_loops(Module& module) {
  return run_on_functions(module, [](Function& function) { return unroll_loops(function, {}); });
}

}  // namespace ombre
