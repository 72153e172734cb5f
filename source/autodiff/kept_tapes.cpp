#include "autodiff/kept_tapes.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Passes `changed` out through the branches around it, up to `body`. Their other arms give `unchanged`.
Value* yield_up_to(const Region& body, Value* changed, Value* unchanged) {
  for (Region* arm = changed->region(); arm != &body; arm = arm->outer()) {
    for (Region* each : arm->parent()->regions()) each->terminator().add_operand(each == arm ? changed : unchanged);
    changed = arm->parent()->add_result(changed->type());
  }
  return changed;
}

Values either(Builder& builder, Value* condition, const TypeList& types, llvm::function_ref<Values(Builder&)> when_true,
              llvm::function_ref<Values(Builder&)> when_false) {
  Instruction& choice = builder.branch(condition, types);
  Builder first(choice.region(0), builder.location);
  first.yield(when_true(first));
  Builder second(choice.region(1), builder.location);
  second.yield(when_false(second));
  return choice.results();
}

class TapeKeeper {
 public:
  TapeKeeper(Loop inner, const Values& tapes, KeptRows rows)
      : module_(inner.body().module()), inner_(inner), tapes_(tapes), rows_(rows) {}

  void keep(Loop twin, Replayer& replayer) {
    std::vector<Instruction*> reads;
    for (const Value* tape : tapes_) reads.push_back(tape->uses().front()->user());
    Values kept = record_in_rows();

    // The number of trips goes with the tapes wherever they come from, as a test that is repeated may round the other
    // way.
    Builder before = Builder::before(twin.instruction());
    Value* last_row = module_.i32(rows_.count - 1);
    Value* kept_trips = before.extract(record_trips(), {before.apply(Op::Min, {rows_.outer.index(), last_row})});
    Value* is_kept = has_row(before);
    if (may_overflow_row())
      is_kept = both(before, is_kept, before.apply(Op::Le, {kept_trips, module_.i32(rows_.length)}));
    Values replayed = replay_unless(before, is_kept, kept_trips, replayer);
    twin.instruction().set_operand(0, replayed.front());

    Builder at_start = Builder::before(twin.body().front());
    auto read_all = [](Builder& builder, ArrayRef<Value*> arrays, const Values& path) {
      Values elements;
      for (Value* array : arrays) elements.push_back(builder.extract(array, path));
      return elements;
    };
    TypeList types;
    for (const Instruction* read : reads) types.push_back(read->type());
    Values elements = either(
        at_start, is_kept, types,
        [&](Builder& in) {
          return read_all(in, kept, {rows_.outer.index(), twin.index()});
        },
        [&](Builder& in) { return read_all(in, ArrayRef<Value*>(replayed).drop_front(), {twin.index()}); });
    for (auto [read, element] : llvm::zip(reads, elements)) {
      element->name = read->result()->name;
      read->replace_with({element});
    }
  }

 private:
  static Value* both(Builder& builder, Value* a, Value* b) { return builder.apply(Op::And, {a, b}); }
  bool may_overflow_row() const { return tapes_.front()->type()->is_unsized(); }
  Value* has_row(Builder& builder) const {
    return builder.apply(Op::Lt, {rows_.outer.index(), module_.i32(rows_.count)});
  }

  /// Has the outer loop carry `empty`, as `update` changes it, and gives what that loop makes of it.
  Value* carry_through_outer(Value* empty, llvm::function_ref<Value*(Value*)> update) const {
    Loop outer = rows_.outer;
    size_t number = outer.add_carried(empty);
    outer.set_next(number, yield_up_to(outer.body(), update(outer.carried(number)), outer.carried(number)));
    return outer.result(number);
  }

  /// Has the inner loop put into rows what it puts on its tapes. Those then serve only its replay.
  Values record_in_rows() {
    Builder before = Builder::before(rows_.outer.instruction());
    Values kept;
    Values carried;
    for (const Value* tape : tapes_) {
      const Type* type = module_.types.array(module_.types.array(tape->type()->element, rows_.length), rows_.count);
      kept.push_back(carry_through_outer(before.value(Op::Undefined, type), [&](Value* rows) {
        size_t number = inner_.add_carried(rows);
        carried.push_back(inner_.carried(number));
        return inner_.result(number);
      }));
      kept.back()->name = "kept_" + tape->name;
    }

    Instruction& yield = inner_.body().terminator();
    Builder at_end = Builder::before(yield);
    Value* fits = has_row(at_end);
    if (may_overflow_row())
      fits = both(at_end, fits, at_end.apply(Op::Lt, {inner_.index(), module_.i32(rows_.length)}));
    auto record = [&](Builder& inside) {
      Values filled;
      for (auto [rows, tape] : llvm::zip(carried, tapes_)) {
        Value* element = yield.operand(tape->index())->definition()->operand(1);
        filled.push_back(inside.insert(rows, element, {rows_.outer.index(), inner_.index()}));
      }
      return filled;
    };
    Values next = either(at_end, fits, types_of(carried), record, [&](Builder&) { return carried; });
    for (auto [rows, filled] : llvm::zip(carried, next)) yield.set_operand(rows->index(), filled);
    return kept;
  }

  /// Gives the number of trips in each row, which is zero where the inner loop did not run.
  Value* record_trips() const {
    const Type* type = module_.types.array(inner_.trips()->type(), rows_.count);
    return carry_through_outer(module_.zero(type), [&](Value* trips) {
      Builder after = Builder::before(*inner_.instruction().next());
      auto record = [&](Builder& inside) {
        return Values{inside.insert(trips, inner_.trips(), {rows_.outer.index()})};
      };
      return either(after, has_row(after), {type}, record, [&](Builder&) { return Values{trips}; }).front();
    });
  }

  /// Gives the number of trips, then the tapes.
  Values replay_unless(Builder& builder, Value* is_kept, Value* kept_trips, Replayer& replayer) const {
    Instruction& loop = inner_.instruction();
    Values recording = concat({inner_.trips()}, tapes_);
    Values blank{kept_trips};
    Cloner cloner;
    for (const Value* tape : tapes_) {
      blank.push_back(builder.value(Op::Undefined, tape->type()));
      cloner.map(loop.operand(tape->index()), blank.back());
    }
    auto replay = [&](Builder& inside) {
      Slice slice(*loop.parent(), concat(loop.operands(), captured_values(loop)));
      slice.include(recording);
      slice.clone(inside, cloner, replayer);
      return cloner[recording];
    };
    return either(
        builder, is_kept, types_of(recording), [&](Builder&) { return blank; }, replay);
  }

  Module& module_;
  Loop inner_;
  const Values& tapes_;
  KeptRows rows_;
};

}  // namespace

void keep_first_tapes(Loop inner, Loop twin, const Values& tapes, KeptRows rows, Replayer& replayer) {
  TapeKeeper(inner, tapes, rows).keep(twin, replayer);
}

}  // namespace ombre::autodiff
