#include "targets/gpu/double_maths.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/diagnostics.h"

namespace ombre::gpu {
namespace {

using namespace ir;
namespace numbers = std::numbers;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr int fraction_bits = 52;
constexpr int exponent_bias = 1023;

/// A constant in two parts. The first has so few bits that its small multiples are exact.
struct Split {
  double high;
  double low;
};
constexpr Split ln2 = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
constexpr Split half_pi = {0x1.921fb544p+0, 0x1.0b4611a626331p-34};

double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }
double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

class Writer {
 public:
  Writer(DoubleMaths& maths, Region& body) : maths_(maths), b_(body), module_(body.module()) {}

  void write(Op op, const Values& parameters) { b_.yield({compute(op, parameters[0], parameters.back())}); }

 private:
  Value* compute(Op op, Value* x, Value* second) {
    switch (op) {
      case Op::Exp: return exponential(x, false);
      case Op::Exp2: return exponential(x, true);
      case Op::Log: return logarithm(x);
      case Op::Log2: return b_.mul(call(Op::Log, {x}), real(numbers::log2e));
      case Op::Pow: return call(Op::Exp, {b_.mul(second, call(Op::Log, {x}))});
      case Op::Sin: return sine(x, 0);
      case Op::Cos: return sine(x, 1);
      case Op::Tan: return quotient_of(Op::Sin, Op::Cos, x);
      case Op::Asin: return call(Op::Atan2, {x, other_leg(x)});
      case Op::Acos: return call(Op::Atan2, {other_leg(x), x});
      case Op::Atan: return call(Op::Atan2, {x, real(1)});
      case Op::Atan2: return angle(x, second);
      case Op::Sinh: return hyperbolic_sine(x);
      case Op::Cosh: return mean_of_exponentials(x, Op::Add);
      case Op::Tanh: return quotient_of(Op::Sinh, Op::Cosh, x);
      default: throw InternalError("a transcendental function has no 64-bit form");
    }
  }

  Value* real(double value) { return module_.real(module_.types.scalar(ScalarKind::F64), value); }
  Value* bits(int64_t value) { return module_.integer(module_.types.scalar(ScalarKind::U64), value); }
  Value* call(Op op, ArrayRef<Value*> arguments) { return b_.call(maths_.function(op), arguments).result(); }
  Value* test(Op op, Value* x, double constant) { return b_.apply(op, {x, real(constant)}); }
  Value* nearest_whole(Value* x) { return b_.apply(Op::Floor, {b_.add(x, real(0.5))}); }
  Value* reinterpret(Value* x, ScalarKind kind) { return b_.value(Op::Bitcast, module_.types.scalar(kind), {x}); }
  Value* negated_if(Value* condition, Value* x) { return b_.select(condition, b_.neg(x), x); }

  Value* quotient_of(Op above, Op below, Value* x) {
    Value* numerator = call(above, {x});
    return b_.div(numerator, call(below, {x}));
  }

  /// The sum of `coefficient(n) * x^n` for `n` below `terms`.
  Value* series(Value* x, int terms, llvm::function_ref<double(int)> coefficient) {
    Value* sum = real(coefficient(terms - 1));
    for (int n = terms - 2; n >= 0; --n) sum = b_.add(b_.mul(sum, x), real(coefficient(n)));
    return sum;
  }

  /// `x - count * step`. The fused form keeps a driver from adding the two parts of `step` first.
  Value* reduce(Value* x, Value* count, Split step) {
    return b_.apply(Op::Fma, {count, real(-step.low), b_.apply(Op::Fma, {count, real(-step.high), x})});
  }

  Value* power_of_two(Value* whole) {
    Value* exponent = b_.convert(b_.convert(b_.add(whole, real(exponent_bias)), ScalarKind::U32), ScalarKind::U64);
    return reinterpret(b_.apply(Op::Shl, {exponent, bits(fraction_bits)}), ScalarKind::F64);
  }

  Value* exponential(Value* x, bool is_base_two) {
    constexpr double past_overflow = 1100;
    x = b_.select(test(Op::Gt, x, past_overflow), real(past_overflow), x);
    x = b_.select(test(Op::Lt, x, -past_overflow), real(-past_overflow), x);
    Value* whole = nearest_whole(is_base_two ? x : b_.mul(x, real(numbers::log2e)));
    Value* rest = is_base_two ? b_.mul(b_.sub(x, whole), real(numbers::ln2)) : reduce(x, whole, ln2);
    Value* result = series(rest, 14, [](int n) { return 1 / factorial(n); });
    // In two steps, so that neither factor overflows or is subnormal.
    Value* first_step = nearest_whole(b_.mul(whole, real(0.5)));
    result = b_.mul(result, power_of_two(first_step));
    return b_.mul(result, power_of_two(b_.sub(whole, first_step)));
  }

  Value* logarithm(Value* x) {
    Value* is_subnormal = test(Op::Lt, x, std::numeric_limits<double>::min());
    Value* normal = reinterpret(b_.select(is_subnormal, b_.mul(x, real(0x1p64)), x), ScalarKind::U64);
    Value* biased = b_.convert(b_.apply(Op::Shr, {normal, bits(fraction_bits)}), ScalarKind::U32);
    Value* bias = b_.select(is_subnormal, real(exponent_bias + 64), real(exponent_bias));
    Value* exponent = b_.sub(b_.convert(biased, ScalarKind::F64), bias);
    Value* fraction = b_.apply(Op::And, {normal, bits((int64_t(1) << fraction_bits) - 1)});
    Value* m =
        reinterpret(b_.apply(Op::Or, {fraction, bits(int64_t(exponent_bias) << fraction_bits)}), ScalarKind::F64);
    Value* is_large = test(Op::Gt, m, numbers::sqrt2);
    m = b_.select(is_large, b_.mul(m, real(0.5)), m);
    exponent = b_.select(is_large, b_.add(exponent, real(1)), exponent);

    Value* below = b_.sub(m, real(1));
    Value* s = b_.div(below, b_.add(m, real(1)));
    Value* of_m = b_.mul(s, series(b_.mul(s, s), 11, [](int n) { return 2.0 / (2 * n + 1); }));
    Value* result = b_.add(b_.mul(exponent, real(numbers::ln2)), of_m);
    result = b_.select(test(Op::Lt, x, infinity), result, x);
    result = b_.select(test(Op::Lt, x, 0), real(not_a_number), result);
    return b_.select(test(Op::Eq, x, 0), real(-infinity), result);
  }

  /// Of `x` plus some right angles.
  Value* sine(Value* x, int right_angles) {
    Value* whole = nearest_whole(b_.mul(x, real(2 * numbers::inv_pi)));
    Value* rest = reduce(x, whole, half_pi);
    Value* square = b_.mul(rest, rest);
    Value* sin = b_.mul(rest, series(square, 9, [](int n) { return alternating(n) / factorial(2 * n + 1); }));
    Value* cos = series(square, 10, [](int n) { return alternating(n) / factorial(2 * n); });
    Value* quadrant = b_.add(b_.convert(whole, ScalarKind::I32), module_.i32(right_angles));
    auto has_bit = [&](int bit) {
      return b_.convert(b_.apply(Op::And, {quadrant, module_.i32(bit)}), ScalarKind::Bool);
    };
    Value* size = b_.select(has_bit(1), cos, sin);
    return negated_if(has_bit(2), size);
  }

  Value* other_leg(Value* x) {
    Value* below = b_.sub(real(1), x);
    return b_.apply(Op::Sqrt, {b_.mul(below, b_.add(real(1), x))});
  }

  Value* angle(Value* y, Value* x) {
    Value* rise = b_.apply(Op::Abs, {y});
    Value* run = b_.apply(Op::Abs, {x});
    Value* is_steep = b_.apply(Op::Gt, {rise, run});
    Value* shorter = b_.select(is_steep, run, rise);
    Value* slope = b_.div(shorter, b_.select(is_steep, rise, run));
    Value* is_past_eighth = test(Op::Gt, slope, numbers::sqrt2 - 1);
    Value* below = b_.sub(slope, real(1));
    Value* t = b_.select(is_past_eighth, b_.div(below, b_.add(slope, real(1))), slope);
    Value* result = b_.mul(t, series(b_.mul(t, t), 20, [](int n) { return alternating(n) / (2 * n + 1); }));
    result = b_.select(is_past_eighth, b_.add(result, real(numbers::pi / 4)), result);
    result = b_.select(is_steep, b_.sub(real(numbers::pi / 2), result), result);
    Value* is_left = test(Op::Lt, x, 0);
    result = b_.select(is_left, b_.sub(real(numbers::pi), result), result);
    return negated_if(test(Op::Lt, y, 0), result);
  }

  Value* mean_of_exponentials(Value* x, Op combine) {
    Value* rising = call(Op::Exp, {x});
    return b_.mul(b_.apply(combine, {rising, b_.div(real(1), rising)}), real(0.5));
  }

  Value* hyperbolic_sine(Value* x) {
    Value* near_zero = b_.mul(x, series(b_.mul(x, x), 10, [](int n) { return 1 / factorial(2 * n + 1); }));
    Value* elsewhere = mean_of_exponentials(x, Op::Sub);
    return b_.select(test(Op::Lt, b_.apply(Op::Abs, {x}), 1), near_zero, elsewhere);
  }

  DoubleMaths& maths_;
  Builder b_;
  Module& module_;
};

}  // namespace

Function& DoubleMaths::function(Op op) {
  if (auto known = functions_.find(op); known != functions_.end()) return *known->second;
  const Type* type = module_.types.scalar(ScalarKind::F64);
  Function& made =
      module_.add_function(std::string(info(op).name) + "_double", TypeList(info(op).min_operands, type), {type});
  functions_[op] = &made;
  Writer(*this, made.body()).write(op, made.parameters());
  return made;
}

}  // namespace ombre::gpu
