#include "analysis/running_sums.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/ranges.h"

namespace ombre {

using namespace ir;

namespace {

/// The term, if `insert` is `whole[path] += term`.
Value* added_at_index(const Instruction& insert) {
  const Instruction* sum = defined_by(insert.operand(1), Op::Add);
  const Instruction* old = sum ? defined_by(sum->operand(0), Op::Extract) : nullptr;
  return old && old->operand(0) == insert.operand(0) && old->path() == insert.path() ? sum->operand(1) : nullptr;
}

/// Where `index_among_parts` has picked one of several values by an index, the one that `test` implies.
Part picked_under(const Value* test, Part value) {
  const Instruction* known = defined_by(test, Op::Eq);
  for (; known && isa<Constant>(known->operand(1)); value = origin_of(value)) {
    const Instruction* choice = defined_by(value.whole, Op::Select);
    const Value* condition = choice ? origin_of(value.of(choice->operand(0))).whole : nullptr;
    const Instruction* asked = condition ? defined_by(condition, Op::Eq) : nullptr;
    if (!asked || asked->operand(0) != known->operand(0) || !isa<Constant>(asked->operand(1))) break;
    value = value.of(choice->operand(asked->operand(1) == known->operand(1) ? 1 : 2));
  }
  return value;
}

/// `select(index == k, picked + term, old)`, where `picked` is `old` at that index: an element of a tiny array.
std::optional<Part> term_added_by_choice(const Part& value, const Instruction& choice) {
  Part chosen = origin_of(value.of(choice.operand(1)));
  const Instruction* sum = defined_by(chosen.whole, Op::Add);
  if (!sum) return std::nullopt;
  Part picked = picked_under(origin_of(value.of(choice.operand(0))).whole, origin_of(chosen.of(sum->operand(0))));
  if (picked != origin_of(value.of(choice.operand(2)))) return std::nullopt;
  return chosen.of(sum->operand(1));
}

bool index_moves_with(const Value* index, Loop loop, int depth = 6) {
  const Instruction* source = index->definition();
  if (index == loop.index() || !source || depth == 0) return index == loop.index();
  auto moves = [&](size_t operand) { return index_moves_with(source->operand(operand), loop, depth - 1); };
  auto is_fixed = [&](size_t operand) { return !loop.body().encloses(source->operand(operand)->region()); };
  switch (source->op()) {
    case Op::Convert:
    case Op::Bitcast: return moves(0);
    case Op::Add:
    case Op::Sub: return moves(0) != moves(1);
    case Op::Mul: return (moves(0) && is_fixed(1)) || (moves(1) && is_fixed(0));
    case Op::Shl: return moves(0) && is_fixed(1);
    default: return false;
  }
}

class ArraySumFinder {
 public:
  ArraySumFinder(Loop loop, double long_enough) : loop_(loop), long_enough_(long_enough) {}

  std::optional<ArraySum> find(size_t number) {
    if (!add_version(loop_.carried(number)) || !versions_.contains(loop_.next(number))) return std::nullopt;
    auto is_version = [&](const Value* value) { return versions_.contains(value); };
    bool is_own = llvm::all_of(yielded_at_, [&](size_t position) { return position == number + 1; });
    if (!is_own || !llvm::all_of(must_be_versions_, is_version)) return std::nullopt;
    auto is_sum = [&](const Value* stored) { return sums_.contains(stored); };
    return llvm::all_of(must_be_sums_, is_sum) ? std::optional(found_) : std::nullopt;
  }

 private:
  bool add_version(const Value* array) {
    if (!versions_.insert(array).second) return true;
    return llvm::all_of(array->uses(), [&](const Use* use) { return follow(*use->user(), use->index()); });
  }

  bool follow(Instruction& user, size_t position) {
    switch (user.op()) {
      case Op::Extract: return goes_back(user.result(), user.path());
      case Op::Insert:
        must_be_sums_.push_back(user.operand(1));
        count(user);
        return position == 0 && add_version(user.result());
      case Op::Loop:
        must_be_versions_.push_back(Loop(user).next(position - 1));
        return add_version(user.region().argument(position)) && add_version(user.result(position));
      case Op::Call: return follow_call(user, position);
      case Op::Yield: return follow_yield(user, position);
      default: return false;
    }
  }

  bool follow_call(Instruction& call, size_t position) {
    Function& callee = *call.attributes.callee;
    calls_.push_back(&call);
    bool is_sum = add_version(callee.parameters()[position]);
    calls_.pop_back();
    auto is_returned = [&](const Value* result) {
      return versions_.contains(callee.body().terminator().operand(result->index()));
    };
    return is_sum && llvm::count_if(call.results(), is_returned) == 1 &&
           add_version(*llvm::find_if(call.results(), is_returned));
  }

  bool follow_yield(const Instruction& yield, size_t position) {
    Instruction* owner = yield.parent()->parent();
    if (owner == &loop_.instruction()) yielded_at_.push_back(position);
    if (!owner || owner == &loop_.instruction()) return true;
    if (owner->is(Op::Loop)) return must_be_versions_.push_back(owner->operand(position)), true;
    for (Region* arm : owner->regions()) must_be_versions_.push_back(arm->terminator().operand(position));
    return add_version(owner->result(position));
  }

  /// Whether an element is only added to, and put back where it came from.
  bool goes_back(const Value* element, const Values& path) {
    sums_.insert(element);
    return llvm::all_of(element->uses(), [&](const Use* use) {
      const Instruction& user = *use->user();
      if (user.is(Op::Insert)) return must_be_versions_.push_back(user.operand(0)), user.path() == path;
      return (user.is(Op::Add) || (user.is(Op::Sub) && use->index() == 0)) && goes_back(user.result(), path);
    });
  }

  void count(Instruction& insert) {
    Values path = insert.path();
    double in_trip = 1, in_all = 1;
    auto call = calls_.rbegin();
    for (Instruction* at = &insert; at != &loop_.instruction();) {
      at = at->parent()->parent() ? at->parent()->parent() : *call++;
      if (!at->is(Op::Loop) || moves_with(path, Loop(*at))) continue;
      double trips = most_trips(Loop(*at));
      in_all *= trips;
      if (at == &loop_.instruction()) break;
      if (trips <= long_enough_) in_trip *= trips;
      if (trips > long_enough_ && !llvm::is_contained(found_.long_loops, at)) found_.long_loops.push_back(at);
    }
    // Additions at different constant places, as of an unrolled loop, do not meet.
    if (llvm::all_of(path, [](const Value* index) { return isa<Constant>(index); })) {
      at_busiest_constant_ = std::max(at_busiest_constant_, at_constants_[path] += in_trip);
    } else {
      anywhere_ += in_trip;
    }
    found_.additions = anywhere_ + at_busiest_constant_;
    found_.longest_run = std::max(found_.longest_run, in_all);
  }

  Loop loop_;
  double long_enough_;
  ArraySum found_;
  std::unordered_set<const Value*> versions_;
  /// Elements of the versions, with or without terms.
  std::unordered_set<const Value*> sums_;
  Values must_be_versions_;
  Values must_be_sums_;
  std::vector<size_t> yielded_at_;
  /// Those that led to the function that is being searched.
  std::vector<Instruction*> calls_;
  std::map<Values, double> at_constants_;
  double at_busiest_constant_ = 0;
  double anywhere_ = 0;
};

std::optional<double> plus(std::optional<double> count, double more) { return count ? *count + more : count; }

/// What each arm of a branch gives for `result`.
std::vector<Part> yielded_for(const Part& result) {
  std::vector<Part> yielded;
  for (Region* arm : result.whole->definition()->regions()) {
    yielded.push_back(result.of(arm->terminator().operand(result.whole->index())));
  }
  return yielded;
}

}  // namespace

double most_trips(Loop loop) { return static_cast<double>(std::max<int64_t>(range_of(loop.count()).greatest, 0)); }

bool moves_with(ArrayRef<Value*> path, Loop loop) {
  return llvm::any_of(path, [&](const Value* index) { return index_moves_with(index, loop); });
}

std::optional<double> ScalarSum::additions_in(const Part& part) {
  Part value = origin_of(part);
  if (value == carried_) return 0;
  Instruction* source = value.whole->definition();
  if (!source || !loop_.body().encloses(source->parent())) return std::nullopt;
  if (auto known = additions_.find(value); known != additions_.end()) return known->second;
  std::optional<double> count = count_additions(value, *source);
  return additions_[value] = count;
}

std::optional<double> ScalarSum::count_additions(const Part& value, Instruction& source) {
  auto in_operand = [&](size_t position) { return additions_in(value.of(source.operand(position))); };
  size_t position = value.whole->index();
  switch (source.op()) {
    case Op::Add: return plus(in_operand(in_operand(0) ? 0 : 1), 1);
    case Op::Sub: return plus(in_operand(0), 1);
    case Op::Select:
      if (term_added_by_choice(value, source)) return plus(in_operand(2), 1);
      return most_additions_among({value.of(source.operand(1)), value.of(source.operand(2))});
    case Op::Insert:
      return source.type()->is_vector() && added_at_index(source) ? plus(in_operand(0), 1) : std::nullopt;
    case Op::If:
    case Op::Switch: return most_additions_among(yielded_for(value));
    case Op::Loop: {
      if (!in_operand(position)) return std::nullopt;
      inner_[value] = std::make_unique<ScalarSum>(Loop(source), value.of(source.region().argument(position)));
      std::optional<double> in_trip = inner_[value]->additions();
      return in_trip ? plus(in_operand(position), *in_trip * most_trips(Loop(source))) : in_trip;
    }
    default: return std::nullopt;
  }
}

std::optional<double> ScalarSum::most_additions_among(ArrayRef<Part> choices) {
  std::optional<double> most;
  for (const Part& choice : choices) most = std::max(most, additions_in(choice));
  may_restart_ |= most && llvm::any_of(choices, [&](const Part& choice) { return !additions_in(choice); });
  return most;
}

bool ScalarSum::may_restart() const {
  return may_restart_ || llvm::any_of(inner_, [](const auto& entry) { return entry.second->may_restart(); });
}

size_t ScalarSum::add_twin(Twin kind, Value* initial) {
  size_t number = loop_.add_carried(initial);
  kind_ = kind;
  twins_ = {{carried_, loop_.carried(number)}};
  loop_.set_next(number, twin_of(next()));
  return number;
}

Value* ScalarSum::twin_or_restart(Builder builder, const Part& value) {
  if (additions_in(value)) return twin_of(value);
  return kind_ == Twin::Terms ? value.extract(builder) : builder.module().boolean(false);
}

Value* ScalarSum::twin_of(const Part& part) {
  Part value = origin_of(part);
  if (auto known = twins_.find(value); known != twins_.end()) return known->second;
  Value* twin = make_twin(value, *value.whole->definition());
  return twins_[value] = twin;
}

Value* ScalarSum::make_twin(const Part& value, Instruction& source) {
  Builder builder = Builder::before(source);
  auto twin = [&](size_t position) { return twin_of(value.of(source.operand(position))); };
  auto own = [&](size_t position) { return value.of(source.operand(position)).extract(builder); };
  auto add_if = [&](Value* condition, Value* sum, Value* term) {
    return kind_ == Twin::Terms ? builder.select(condition, builder.add(sum, term), sum) : sum;
  };
  size_t position = value.whole->index();
  switch (source.op()) {
    case Op::Add:
    case Op::Sub: {
      size_t running = additions_in(value.of(source.operand(0))) ? 0 : 1;
      if (kind_ == Twin::IsKept) return twin(running);
      return builder.apply(source.op(), {twin(running), own(1 - running)});
    }
    case Op::Select: {
      Value* condition = own(0);
      if (std::optional<Part> term = term_added_by_choice(value, source)) {
        Value* sum = twin(2);
        return add_if(condition, sum, term->extract(builder));
      }
      Values choices = {twin_or_restart(builder, value.of(source.operand(1))),
                        twin_or_restart(builder, value.of(source.operand(2)))};
      return builder.select(condition, choices[0], choices[1]);
    }
    case Op::Insert: {
      Value* index = source.operand(2);
      Value* sum = twin(0);
      Value* is_here = builder.apply(Op::Eq, {index, builder.module().integer(index->type(), value.path.front())});
      return add_if(is_here, sum, added_at_index(source));
    }
    case Op::Loop: return Loop(source).result(inner_.at(value)->add_twin(kind_, twin(position)));
    default: {
      Values yielded;
      for (auto [arm, given] : llvm::zip(source.regions(), yielded_for(value))) {
        yielded.push_back(twin_or_restart(Builder::before(arm->terminator()), given));
      }
      for (auto [arm, sum] : llvm::zip(source.regions(), yielded)) arm->terminator().add_operand(sum);
      return source.add_result(yielded.front()->type());
    }
  }
}

std::optional<ArraySum> find_array_sum(Loop loop, size_t number, double long_enough) {
  return ArraySumFinder(loop, long_enough).find(number);
}

}  // namespace ombre
