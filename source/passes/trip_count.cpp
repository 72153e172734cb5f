#include "passes/trip_count.h"

#include <bit>

#include "analysis/ranges.h"
#include "ir/evaluate.h"

namespace ombre {

using namespace ir;

namespace {

ScalarKind kind_of_size(uint32_t bytes, bool has_sign) {
  constexpr ScalarKind kinds[2][4] = {{ScalarKind::U8, ScalarKind::U16, ScalarKind::U32, ScalarKind::U64},
                                      {ScalarKind::I8, ScalarKind::I16, ScalarKind::I32, ScalarKind::I64}};
  return kinds[has_sign][std::countr_zero(bytes)];
}

class TripCounter {
 public:
  TripCounter(Builder& builder, const CountedRange& range)
      : build_(builder),
        range_(range),
        type_(range.start->type()),
        distance_kind_(kind_of_size(byte_size(type_->scalar), false)),
        is_strict_(range.comparison != Op::Le && range.comparison != Op::Ge),
        is_upward_(range.comparison == Op::Lt || range.comparison == Op::Le) {
    if (std::optional<int64_t> step = constant_integer(range.step)) {
      int64_t signed_step = make_integer(kind_of_size(byte_size(type_->scalar), true), *step).integer;
      if (range.comparison == Op::Ne) is_upward_ = signed_step > 0;
      if (signed_step != INT64_MIN) stride_ = is_upward_ ? signed_step : -signed_step;
    }
  }

  Value* emit(bool is_only_exit) {
    if (range_.comparison == Op::Eq || (stride_ && *stride_ <= 0)) return nullptr;
    if (range_.comparison == Op::Ne) return stride_ == 1 ? as_count(build_, distance(build_)) : nullptr;
    // With a power of two for a step, a variable that jumps over all values past the bound does so every time round.
    bool would_never_end = stride_ && std::has_single_bit<uint64_t>(*stride_);
    if (cannot_wrap() || (is_only_exit && would_never_end)) return by_formula(build_);
    return is_only_exit ? checking_for_wrapping() : nullptr;
  }

 private:
  bool cannot_wrap() const {
    if (!stride_) return false;
    int64_t overshoot = *stride_ - (is_strict_ ? 1 : 0);
    if (overshoot == 0) return true;
    Range full = full_range(type_->scalar);
    Range bound = range_of(range_.bound);
    if (full == Range{}) return false;
    return is_upward_ ? bound.greatest + overshoot <= full.greatest : bound.least - overshoot >= full.least;
  }

  Value* distance(Builder& builder) const {
    Value* signed_distance =
        is_upward_ ? builder.sub(range_.bound, range_.start) : builder.sub(range_.start, range_.bound);
    return builder.convert(signed_distance, distance_kind_);
  }

  Value* stride(Builder& builder) const {
    return builder.convert(is_upward_ ? range_.step : builder.neg(range_.step), distance_kind_);
  }

  /// `number` is unsigned.
  static Value* as_count(Builder& builder, Value* number, int64_t most = Loop::no_count) {
    if (byte_size(number->type()->scalar) >= 4) {
      number = builder.apply(Op::Min, {number, builder.module().integer(number->type(), most)});
    }
    return builder.convert(number, ScalarKind::I32);
  }

  Value* by_formula(Builder& builder) const {
    Module& module = builder.module();
    bool is_unit = stride_ == 1 && is_strict_;
    if (is_unit && is_upward_ && is_zero(range_.start)) {
      if (type_ == module.types.i32()) return builder.apply(Op::Max, {range_.bound, module.i32(0)});
      if (is_unsigned(type_->scalar)) return as_count(builder, range_.bound);
    }
    Value* span = distance(builder);
    Value* count = nullptr;
    if (is_unit) {
      count = as_count(builder, span);
    } else {
      if (is_strict_) span = builder.sub(span, module.integer(span->type(), 1));
      count = builder.add(as_count(builder, builder.div(span, stride(builder)), Loop::no_count - 1), module.i32(1));
    }
    return builder.select(builder.apply(range_.comparison, {range_.start, range_.bound}), count, module.i32(0));
  }

  /// Whether the step leads towards the bound, and one more step from the bound does not wrap.
  Value* is_regular() const {
    Value* beyond = build_.add(range_.bound, range_.step);
    Op further = is_upward_ ? Op::Gt : Op::Lt;
    Value* does_not_wrap = build_.apply(further, {beyond, range_.bound});
    if (is_unsigned(type_->scalar)) return does_not_wrap;
    return build_.apply(Op::And, {does_not_wrap, build_.apply(further, {range_.step, build_.module().zero(type_)})});
  }

  Value* step_by_step(Builder& builder) const {
    Module& module = builder.module();
    Loop counter = builder.loop(module.i32(Loop::no_count), {range_.start});
    counter.instruction().attributes.unroll = Attributes::unroll_never;
    Builder inside(counter.body(), builder.location);
    Value* again = inside.apply(range_.comparison, {counter.carried(0), range_.bound});
    inside.yield({again, inside.add(counter.carried(0), range_.step)});
    return builder.sub(counter.trips(), module.i32(1));
  }

  Value* checking_for_wrapping() const {
    Instruction& branch = build_.branch(is_regular(), {build_.types().i32()});
    Builder regular(branch.region(0), build_.location);
    regular.yield({by_formula(regular)});
    Builder wrapping(branch.region(1), build_.location);
    wrapping.yield({step_by_step(wrapping)});
    return branch.result();
  }

  Builder& build_;
  const CountedRange& range_;
  const Type* type_;
  ScalarKind distance_kind_;
  bool is_strict_;
  bool is_upward_;
  /// A constant step, measured towards the bound.
  std::optional<int64_t> stride_;
};

}  // namespace

Value* emit_trip_count(Builder& builder, const CountedRange& range, bool is_only_exit) {
  return TripCounter(builder, range).emit(is_only_exit);
}

}  // namespace ombre
