#include "passes/sum_in_blocks.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>
#include <utility>

#include "analysis/call_graph.h"
#include "analysis/cost.h"
#include "analysis/running_sums.h"
#include "passes/rewrite.h"
#include "passes/simplify.h"
#include "passes/split_values.h"

namespace ombre {

using namespace ir;

namespace {

constexpr double terms_in_block = 512;
constexpr uint64_t blocks_in_lower_total = 512;
/// Closing a block costs the size of an array, so a huge one gets longer blocks.
constexpr double most_scalars_moved_for_a_term = 64;

using ElementVisitor = llvm::function_ref<Values(Builder&, const Values& path, const Values& carried)>;

/// A nest of loops over the scalars or vectors of an array.
Values for_each_element(Builder& builder, const Type* type, const Values& initial, ElementVisitor visit,
                        const Values& path = {}) {
  if (type->is_primitive()) return visit(builder, path, initial);
  auto visit_part = [&](Builder& inside, Value* index, const Values& carried) {
    return for_each_element(inside, type->element, carried, visit, concat(path, {index}));
  };
  return builder.repeat(builder.module().i32(type->length), initial, visit_part);
}

/// An array of totals has two rows: the lower totals, and the upper ones.
Value* both_totals(Builder& builder, Value* totals, const Values& path) {
  auto in_row = [&](int row) { return builder.extract(totals, concat({builder.module().i32(row)}, path)); };
  Value* lower = in_row(0);
  return builder.add(lower, in_row(1));
}

/// Adds `block` to the lower total at `path`, and moves that to `row`, which may be its own. Since the row is chosen at
/// run time, no compiler keeps the totals in registers.
Value* add_block(Builder& builder, Value* totals, const Values& path, Value* block, Value* row) {
  Values lower = concat({builder.module().i32(0)}, path), target = concat({row}, path);
  Value* moved = builder.add(builder.extract(totals, lower), block);
  totals = builder.insert(totals, builder.module().zero(block->type()), lower);
  return builder.insert(totals, builder.add(builder.extract(totals, target), moved), target);
}

Value* zero_unless(Builder& builder, Value* condition, Value* value) {
  return builder.select(condition, value, builder.module().zero(value->type()));
}

Value* clear_totals_unless(Builder& builder, Value* condition, Value* totals, size_t position) {
  for (int row : {0, 1}) {
    Values path = {builder.module().i32(row), builder.module().i32(position)};
    totals = builder.insert(totals, zero_unless(builder, condition, builder.extract(totals, path)), path);
  }
  return totals;
}

using ValuesMaker = llvm::function_ref<Values(Builder&)>;

Values choose_values(Builder& builder, Value* condition, ValuesMaker if_true, ValuesMaker if_false) {
  Instruction& branch = builder.branch(condition);
  for (auto [arm, make] : {std::pair(&branch.region(0), if_true), {&branch.region(1), if_false}}) {
    Builder inside(*arm, builder.location);
    inside.yield(make(inside));
  }
  for (const Value* yielded : branch.region(0).terminator().operands()) branch.add_result(yielded->type());
  return branch.results();
}

/// Counts the trips of the loops that add to an array, for the loops around them. An inner loop goes on with the
/// array as it finds it, since to start from zero would cost the array's size each time.
class TripClock {
 public:
  explicit TripClock(Module& module) : module_(module) {}

  void count_trips_of(Instruction& loop) {
    if (!counted_.insert(&loop).second) return;
    Builder builder = Builder::before(loop);
    advance(builder, builder.convert(Loop(loop).count(), ScalarKind::U32));
  }

  Value* advance(Builder& builder, Value* trips) {
    Value* later = builder.add(now(builder), trips);
    builder.write(trips_, later);
    return later;
  }

  Value* now(Builder& builder) {
    if (!trips_) trips_ = module_.add_global("trips_so_far", Space::Private, module_.types.u32());
    return builder.read(trips_);
  }

 private:
  Module& module_;
  Global* trips_ = nullptr;
  std::unordered_set<const Instruction*> counted_;
};

class BlockedLoop {
 public:
  BlockedLoop(Loop loop, TripClock& clock) : loop_(loop), module_(loop.body().module()), clock_(clock) {}

  void find_arrays() {
    for (size_t number = 0; number < loop_.carried_count(); ++number) {
      if (loop_.carried(number)->type()->is_array() && is_single_precision(number)) examine_array(number);
    }
  }

  bool rewrite() {
    for (size_t number = 0; number < loop_.carried_count(); ++number) {
      if (loop_.carried(number)->type()->is_primitive() && is_single_precision(number)) examine_scalars(number);
    }
    if (scalars_.empty() && arrays_.empty()) return false;
    for (Scalar& scalar : scalars_) {
      scalar.twin = scalar.sum->add_twin(ScalarSum::Twin::Terms, module_.zero(module_.types.f32()));
      if (!scalar.sum->may_restart()) continue;
      scalar.keeps_start = scalar.sum->add_twin(ScalarSum::Twin::IsKept, module_.boolean(true));
      scalar.keeps_totals = scalar.sum->add_twin(ScalarSum::Twin::IsKept, module_.boolean(true));
    }
    add_totals();
    close_blocks();
    finish_sums();
    return true;
  }

 private:
  struct Scalar {
    size_t number;
    Part carried;
    std::unique_ptr<ScalarSum> sum;
    /// The number of the carried value that sums the open block.
    size_t twin = 0;
    /// If it may restart, those of the flags that say it has not: in the whole loop, and in the open block.
    std::optional<size_t> keeps_start;
    std::optional<size_t> keeps_totals;
  };

  bool is_single_precision(size_t number) const {
    return loop_.carried(number)->type()->innermost()->scalar == ScalarKind::F32;
  }

  void examine_scalars(size_t number) {
    for (const Part& carried : scalar_parts(loop_.carried(number))) {
      auto sum = std::make_unique<ScalarSum>(loop_, carried);
      double additions = sum->additions().value_or(0);
      if (additions * most_trips(loop_) <= most_terms_in_plain_sum) continue;
      shorten_period(terms_in_block / additions);
      scalars_.push_back({number, carried, std::move(sum)});
    }
  }

  void examine_array(size_t number) {
    std::optional<ArraySum> sum = find_array_sum(loop_, number, most_terms_in_plain_sum);
    if (!sum || sum->longest_run <= most_terms_in_plain_sum) return;
    auto size = static_cast<double>(scalar_count(loop_.carried(number)->type()));
    shorten_period(std::max(terms_in_block, size / most_scalars_moved_for_a_term) / sum->additions);
    arrays_.push_back(number);
    for (Instruction* inner : sum->long_loops) clock_.count_trips_of(*inner);
    uses_clock_ |= !sum->long_loops.empty();
  }

  void shorten_period(double trips) {
    period_ = std::min(period_, std::bit_floor(static_cast<uint32_t>(std::max(trips, 1.0))));
  }

  /// The scalars' part of the work is straight-line code: Debian's lavapipe counts even the loops that no lane enters
  /// against its cap on trips.
  void add_totals() {
    Builder builder = Builder::before(loop_.instruction());
    auto make = [&](Builder& at, bool is_cleared) {
      Values totals;
      for (size_t number : arrays_) {
        const Type* type = module_.types.array(loop_.carried(number)->type(), 2);
        totals.push_back(is_cleared ? module_.zero(type) : at.value(Op::Undefined, type));
      }
      if (scalars_.empty()) return totals;
      const Type* row = module_.types.array(module_.types.f32(), scalars_.size());
      Value*& rows = totals.emplace_back(at.value(Op::Undefined, module_.types.array(row, 2)));
      for (const Part& part : is_cleared ? scalar_parts(rows) : std::vector<Part>()) {
        rows = at.insert(rows, module_.zero(row->element), part.indices(module_));
      }
      return totals;
    };
    is_long_ = uses_clock_ ? module_.boolean(true) : builder.apply(Op::Ge, {loop_.count(), module_.i32(period_)});
    auto cleared = [&](Builder& at) { return make(at, true); };
    for (Value* total : choose_values(builder, is_long_, cleared, [&](Builder& at) { return make(at, false); })) {
      total->name = "totals";
      totals_.push_back(loop_.add_carried(total));
    }
  }

  /// Whether the time, in trips, has passed a multiple of `period` in this trip.
  Value* has_passed(Builder& builder, uint64_t period) const {
    if (!uses_clock_) {
      Value* last = module_.i32(static_cast<int64_t>(period - 1));
      return builder.apply(Op::Eq, {builder.apply(Op::And, {loop_.index(), last}), last});
    }
    return builder.apply(Op::Ge, {builder.apply(Op::Xor, {now_, before_}), module_.u32(static_cast<int64_t>(period))});
  }

  void read_clock(Builder& builder) {
    Builder at_top = Builder::before(loop_.body().front());
    before_ = clock_.now(at_top);
    now_ = clock_.advance(builder, module_.u32(1));
  }

  /// The scalar as the program had it, given all that the loop has added to it.
  Value* with_sum(Builder& builder, Value* whole, const Scalar& scalar, Value* added, Value* keeps_start) const {
    Value* start = scalar.carried.of(loop_.initial(scalar.number)).extract(builder);
    if (keeps_start) start = zero_unless(builder, keeps_start, start);
    Value* sum = is_zero(loop_.initial(scalar.number)) ? added : builder.add(start, added);
    if (whole->type()->is_scalar()) return sum;
    Values components = parts_of(builder, whole);
    components[scalar.carried.path.front()] = sum;
    return builder.construct(whole->type(), components);
  }

  static void close_array(Builder& builder, Value*& array, Value*& totals, Value* row) {
    auto move = [&](Builder& inside, const Values& path, const Values& carried) -> Values {
      Value* block = inside.extract(carried[0], path);
      Value* cleared = inside.insert(carried[0], inside.module().zero(block->type()), path);
      return {cleared, add_block(inside, carried[1], path, block, row)};
    };
    Values moved = for_each_element(builder, array->type(), {array, totals}, move);
    std::tie(array, totals) = std::pair(moved[0], moved[1]);
  }

  /// A sum that the body reads, such as the gradient of a position, is still carried, and is corrected at each block.
  void close_blocks() {
    std::map<size_t, Value*> next;
    for (size_t number : llvm::concat<size_t>(arrays_, totals_)) next[number] = loop_.next(number);
    for (const Scalar& scalar : scalars_) {
      for (size_t number : {scalar.number, scalar.twin}) next[number] = loop_.next(number);
      if (scalar.keeps_totals) next[*scalar.keeps_totals] = loop_.next(*scalar.keeps_totals);
    }
    auto listed = [](const std::map<size_t, Value*>& values) {
      auto seconds = llvm::make_second_range(values);
      return Values(seconds.begin(), seconds.end());
    };
    auto close = [&](Builder& builder) {
      std::map<size_t, Value*> closed = next;
      Value* row = builder.select(has_passed(builder, uint64_t{period_} * blocks_in_lower_total), module_.i32(1),
                                  module_.i32(0));
      for (auto [number, totals] : llvm::zip(arrays_, totals_))
        close_array(builder, closed[number], closed[totals], row);
      for (size_t at = 0; at < scalars_.size(); ++at) {
        const Scalar& scalar = scalars_[at];
        Value*& totals = closed[totals_.back()];
        Value* block = std::exchange(closed[scalar.twin], module_.zero(module_.types.f32()));
        if (scalar.keeps_totals) {
          Value* is_kept = std::exchange(closed[*scalar.keeps_totals], module_.boolean(true));
          totals = clear_totals_unless(builder, is_kept, totals, at);
        }
        totals = add_block(builder, totals, {module_.i32(at)}, block, row);
        closed[scalar.number] =
            with_sum(builder, closed[scalar.number], scalar, both_totals(builder, totals, {module_.i32(at)}),
                     scalar.keeps_start ? loop_.next(*scalar.keeps_start) : nullptr);
      }
      return listed(closed);
    };
    Builder builder = Builder::before(loop_.body().terminator());
    if (uses_clock_) read_clock(builder);
    Values chosen = choose_values(builder, has_passed(builder, period_), close, [&](Builder&) { return listed(next); });
    for (auto [number, value] : llvm::zip(llvm::make_first_range(next), chosen)) loop_.set_next(number, value);
  }

  void finish_sums() {
    std::map<size_t, std::vector<Use*>> uses;
    Values open, totals;
    for (const Scalar& scalar : scalars_) {
      uses[scalar.number] = loop_.result(scalar.number)->uses();
      open.push_back(loop_.result(scalar.twin));
    }
    for (size_t number : arrays_) {
      uses[number] = loop_.result(number)->uses();
      open.push_back(loop_.result(number));
    }
    for (size_t number : totals_) totals.push_back(loop_.result(number));
    auto add_closed = [&](Builder& builder) {
      Values sums = open;
      for (size_t at = 0; at < scalars_.size(); ++at) {
        Value* closed = both_totals(builder, totals.back(), {module_.i32(at)});
        if (std::optional<size_t> flag = scalars_[at].keeps_totals)
          closed = zero_unless(builder, loop_.result(*flag), closed);
        sums[at] = builder.add(sums[at], closed);
      }
      for (size_t at = 0; at < arrays_.size(); ++at) {
        auto add = [&](Builder& inside, const Values& path, const Values& carried) -> Values {
          Value* own = inside.extract(carried[0], path);
          return {inside.insert(carried[0], inside.add(own, both_totals(inside, totals[at], path)), path)};
        };
        Value*& sum = sums[scalars_.size() + at];
        sum = for_each_element(builder, sum->type(), {sum}, add).front();
      }
      return sums;
    };
    Builder builder = Builder::before(*loop_.instruction().next());
    Values sums = choose_values(builder, is_long_, add_closed, [&](Builder&) { return open; });

    std::map<size_t, Value*> results;
    for (auto [scalar, sum] : llvm::zip(scalars_, sums)) {
      Value*& whole = results.try_emplace(scalar.number, loop_.result(scalar.number)).first->second;
      whole = with_sum(builder, whole, scalar, sum, scalar.keeps_start ? loop_.result(*scalar.keeps_start) : nullptr);
    }
    for (auto [number, sum] : llvm::zip(arrays_, llvm::drop_begin(sums, scalars_.size()))) results[number] = sum;
    for (auto [number, result] : results) {
      for (Use* use : uses[number]) use->set(result);
    }
  }

  Loop loop_;
  Module& module_;
  TripClock& clock_;
  std::vector<Scalar> scalars_;
  /// Numbers of carried values.
  std::vector<size_t> arrays_;
  /// Likewise: the totals of each array, then one for all the scalars.
  std::vector<size_t> totals_;
  /// The trips in a block: a power of two.
  uint32_t period_ = UINT32_MAX;
  bool uses_clock_ = false;
  /// The clock at the start of a trip, and at its end.
  Value* before_ = nullptr;
  Value* now_ = nullptr;
  /// Whether any block may be closed. If not, the totals are never touched.
  Value* is_long_ = nullptr;
};

}  // namespace

bool sum_in_blocks(Module& module) {
  TripClock clock(module);
  std::vector<BlockedLoop> loops;
  for (Function* function : callees_first(module)) {
    for (Loop loop : loops_inside_out(*function)) {
      if (loop.instruction().attributes.is_reversed) loops.emplace_back(loop, clock).find_arrays();
    }
  }
  // Once an inner loop is rewritten, its scalars are one term to the loop around it, but its arrays are no plain sums.
  bool changed = false;
  for (BlockedLoop& loop : loops) changed |= loop.rewrite();
  if (changed) simplify(module);
  return changed;
}

}  // namespace ombre
