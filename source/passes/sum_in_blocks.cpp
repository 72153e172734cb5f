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
/// A sum of this many terms is off by 3e-5 at worst.
constexpr double most_terms_in_plain_sum = 1024;
/// Closing a block costs the size of an array, so a huge one gets longer blocks.
constexpr double most_scalars_moved_for_a_term = 64;

/// `a + b`, element by element. The loop stays one, so that `a` stays in memory.
Value* add_elements(Builder& builder, Value* a, Value* b) {
  if (a->type()->is_primitive()) return builder.add(a, b);
  Loop loop = builder.loop(builder.module().i32(a->type()->length), {a});
  loop.instruction().attributes.unroll = Attributes::unroll_never;
  Builder inside(loop.body(), builder.location);
  Value* own = inside.extract(loop.carried(0), {loop.index()});
  Value* sum = add_elements(inside, own, inside.extract(b, {loop.index()}));
  inside.yield({builder.module().boolean(true), inside.insert(loop.carried(0), sum, {loop.index()})});
  return loop.result(0);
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
    for (Scalar& scalar : scalars_) scalar.twin = scalar.sum->add_twin(module_.zero(module_.types.f32()));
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

  /// What each block adds to the totals: an array of the scalars and a 1 that counts the blocks, then the arrays.
  TypeList block_types() const {
    TypeList types = {module_.types.array(module_.types.f32(), scalars_.size() + 1)};
    for (size_t number : arrays_) types.push_back(loop_.carried(number)->type());
    return types;
  }

  /// Each of `block_types` has a lower total, and then each has an upper one.
  void add_totals() {
    Builder builder = Builder::before(loop_.instruction());
    TypeList types = block_types();
    llvm::append_range(types, block_types());
    auto each = [&](llvm::function_ref<Value*(const Type*)> make) {
      Values totals;
      for (const Type* type : types) totals.push_back(make(type));
      return totals;
    };
    is_long_ = uses_clock_ ? module_.boolean(true) : builder.apply(Op::Ge, {loop_.count(), module_.i32(period_)});
    Values initial = choose_values(
        builder, is_long_, [&](Builder&) { return each([&](const Type* type) { return module_.zero(type); }); },
        [&](Builder& at) { return each([&](const Type* type) { return at.value(Op::Undefined, type); }); });
    for (Value* total : initial) {
      total->name = "totals";
      totals_.push_back(loop_.add_carried(total));
    }
  }

  Value* is_block_full(Builder& builder) {
    if (!uses_clock_) {
      Value* last = module_.i32(period_ - 1);
      return builder.apply(Op::Eq, {builder.apply(Op::And, {loop_.index(), last}), last});
    }
    Builder outside = Builder::before(loop_.instruction());
    size_t opened = loop_.add_carried(clock_.now(outside));
    Value* now = clock_.advance(builder, module_.u32(1));
    Value* is_full = builder.apply(Op::Ge, {builder.sub(now, loop_.carried(opened)), module_.u32(period_)});
    loop_.set_next(opened, builder.select(is_full, now, loop_.carried(opened)));
    return is_full;
  }

  /// `blocks` has one value for each of `block_types`. Returns the new totals.
  Values add_to_totals(Builder& builder, const Values& blocks) const {
    Values lower, upper;
    for (size_t at = 0; at < blocks.size(); ++at) {
      lower.push_back(add_elements(builder, loop_.carried(totals_[at]), blocks[at]));
      upper.push_back(loop_.carried(totals_[blocks.size() + at]));
    }
    Value* count = builder.extract_at(lower.front(), scalars_.size());
    auto carry = [&](Builder& inside) {
      Values totals;
      for (const Value* total : lower) totals.push_back(module_.zero(total->type()));
      for (auto [to, from] : llvm::zip(upper, lower)) totals.push_back(add_elements(inside, to, from));
      return totals;
    };
    return choose_values(builder, builder.apply(Op::Ge, {count, module_.real(count->type(), terms_in_block)}), carry,
                         [&](Builder&) { return concat(lower, upper); });
  }

  Value* scalar_total(Builder& builder, const Values& totals, size_t position) const {
    Value* lower = builder.extract_at(totals.front(), position);
    return builder.add(lower, builder.extract_at(totals[totals.size() / 2], position));
  }

  /// The scalar as the program had it, given all that the loop has added to it.
  Value* with_sum(Builder& builder, Value* whole, const Scalar& scalar, Value* added) const {
    Value* start = scalar.carried.of(loop_.initial(scalar.number)).extract(builder);
    Value* sum = is_zero(loop_.initial(scalar.number)) ? added : builder.add(start, added);
    if (whole->type()->is_scalar()) return sum;
    Values components = parts_of(builder, whole);
    components[scalar.carried.path.front()] = sum;
    return builder.construct(whole->type(), components);
  }

  /// A sum that the body reads, such as the gradient of a position, is still carried, and is corrected at each block.
  void close_blocks() {
    std::map<size_t, Value*> next;
    for (size_t number : llvm::concat<size_t>(arrays_, totals_)) next[number] = loop_.next(number);
    for (const Scalar& scalar : scalars_) {
      for (size_t number : {scalar.number, scalar.twin}) next[number] = loop_.next(number);
    }
    auto listed = [](const std::map<size_t, Value*>& values) {
      auto seconds = llvm::make_second_range(values);
      return Values(seconds.begin(), seconds.end());
    };
    auto close = [&](Builder& builder) {
      std::map<size_t, Value*> closed = next;
      auto take = [&](size_t number) { return std::exchange(closed[number], module_.zero(next[number]->type())); };
      Values row;
      for (const Scalar& scalar : scalars_) row.push_back(take(scalar.twin));
      Values blocks = {builder.construct(block_types().front(), concat(row, {module_.real(module_.types.f32(), 1)}))};
      for (size_t number : arrays_) blocks.push_back(take(number));
      Values totals = add_to_totals(builder, blocks);
      for (auto [number, total] : llvm::zip(totals_, totals)) closed[number] = total;
      for (size_t at = 0; at < scalars_.size(); ++at) {
        Value*& whole = closed[scalars_[at].number];
        whole = with_sum(builder, whole, scalars_[at], scalar_total(builder, totals, at));
      }
      return listed(closed);
    };
    Builder builder = Builder::before(loop_.body().terminator());
    Values chosen = choose_values(builder, is_block_full(builder), close, [&](Builder&) { return listed(next); });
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
      for (size_t at = 0; at < scalars_.size(); ++at)
        sums[at] = builder.add(sums[at], scalar_total(builder, totals, at));
      for (size_t at = 0; at < arrays_.size(); ++at) {
        Value*& sum = sums[scalars_.size() + at];
        for (size_t first : {size_t{0}, totals.size() / 2}) sum = add_elements(builder, sum, totals[first + 1 + at]);
      }
      return sums;
    };
    Builder builder = Builder::before(*loop_.instruction().next());
    Values sums = choose_values(builder, is_long_, add_closed, [&](Builder&) { return open; });

    std::map<size_t, Value*> results;
    for (auto [scalar, sum] : llvm::zip(scalars_, sums)) {
      Value*& whole = results.try_emplace(scalar.number, loop_.result(scalar.number)).first->second;
      whole = with_sum(builder, whole, scalar, sum);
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
  /// These two hold numbers of carried values.
  std::vector<size_t> arrays_;
  std::vector<size_t> totals_;
  /// The trips in a block: a power of two.
  uint32_t period_ = UINT32_MAX;
  bool uses_clock_ = false;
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
