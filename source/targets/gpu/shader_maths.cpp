#include "targets/gpu/shader_maths.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "base/diagnostics.h"
#include "targets/gpu/remainders.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;
namespace numbers = std::numbers;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double parts_of_ln2[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};

/// The length of a series that is exact to the last place of each type.
struct Terms {
  int of_float = 0;
  int of_double = 0;
};

double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }
double alternating(int n) { return n % 2 == 0 ? 1 : -1; }

class Writer {
 public:
  Writer(ShaderMaths& maths, Region& body, ScalarKind kind) : maths_(maths), builder_(body), format_(kind) {}

  void write(Op op, const Values& parameters) {
    Formula result = op == Op::Hypot ? root_of_squares(parameters) : compute(op, parameters[0], parameters.back());
    builder_.yield({result.write(builder_)});
  }

 private:
  Formula compute(Op op, Value* first, Value* second) {
    Formula x = first;
    switch (op) {
      case Op::Rem: return exact_remainder(builder_, first, second);
      case Op::Trunc: return truncated(x);
      case Op::Floor: return rounded_down(x);
      case Op::Ceil: return -apply(Op::Floor, {-x});
      case Op::Round: return rounded_to_even(x);
      case Op::Sqrt: return square_root(x);
      case Op::Rsqrt: return 1 / apply(Op::Sqrt, {x});
      case Op::Exp:
      case Op::Exp2: return exponential(x, op == Op::Exp2);
      case Op::Log:
      case Op::Log2: return logarithm(x, op == Op::Log2);
      case Op::Pow: return power(x, second);
      case Op::Sin:
      case Op::Cos:
      case Op::Tan: return circular(op, reduce_angle(builder_, first));
      case Op::Asin: return apply(Op::Atan2, {x, other_leg(x)});
      case Op::Acos: return apply(Op::Atan2, {other_leg(x), x});
      case Op::Atan: return apply(Op::Atan2, {x, x.like(1)});
      case Op::Atan2: return angle(x, second);
      case Op::Sinh: return either(magnitude(x) < 1, small_sinh(x), negated_if(x < 0, mean_of_exponentials(x, -1)));
      case Op::Cosh: return mean_of_exponentials(x, 1);
      case Op::Tanh: return hyperbolic_tangent(x);
      default: throw InternalError("a function has no form for shaders");
    }
  }

  Formula apply(Op op, std::vector<Formula> operands) {
    if (!maths_.replaces(op, format_.real)) return {op, std::move(operands)};
    return {maths_.function(op, format_.real), std::move(operands)};
  }

  /// The sum of `coefficient(n) * x^n`.
  Formula series(const Formula& x, Terms terms, llvm::function_ref<double(int)> coefficient) const {
    int count = format_.is_double ? terms.of_double : terms.of_float;
    Formula sum = coefficient(count - 1);
    for (int n = count - 2; n >= 0; --n) sum = sum * x + coefficient(n);
    return sum;
  }

  /// Of a double, through small integers. From 2^52 on, every double is whole.
  static Formula truncated(const Formula& x) {
    auto multiple = [](const Formula& part, double unit) {
      return (part * (1 / unit)).to(ScalarKind::I32).to(ScalarKind::F64) * unit;
    };
    Formula whole = multiple(x, 0x1p36);
    for (double unit : {0x1p18, 1.0}) whole = whole + multiple(x - whole, unit);
    return either(magnitude(x) < 0x1p52, whole, x);
  }

  Formula rounded_down(const Formula& x) {
    Formula whole = apply(Op::Trunc, {x});
    return either(whole > x, whole - 1, whole);
  }

  Formula rounded_to_even(const Formula& x) {
    Formula size = magnitude(x);
    Formula whole = apply(Op::Trunc, {size});
    Formula is_odd = apply(Op::Trunc, {whole * 0.5}) < whole * 0.5;
    Formula fraction = size - whole;
    return negated_if(x < 0, either((fraction > 0.5) | (equals(fraction, 0.5) & is_odd), whole + 1, whole));
  }

  /// Of a double: Newton's method from a float's root, once the argument has been scaled to fit a float.
  static Formula square_root(const Formula& x) {
    Formula scaled = x, scale = x.like(1);
    for (int bits = 512; bits >= 64; bits /= 2) {
      double step = std::ldexp(1, bits), root_step = std::ldexp(1, bits / 2);
      Formula is_large = scaled > step, is_small = scaled < 1 / step;
      scaled = either(is_large, scaled * (1 / step), either(is_small, scaled * step, scaled));
      scale = either(is_large, scale * root_step, either(is_small, scale * (1 / root_step), scale));
    }
    Formula inverse = Formula(Op::Rsqrt, {scaled.to(ScalarKind::F32)}).to(ScalarKind::F64);
    inverse = inverse * (1.5 - 0.5 * scaled * inverse * inverse);
    Formula root = scaled * inverse;
    root = root + Formula(Op::Fma, {-root, root, scaled}) * (0.5 * inverse);
    return either(equals(x, 0) | equals(x, infinity), x, root * scale);
  }

  /// The parts are scaled by a power of two where their squares would overflow or lose digits.
  Formula root_of_squares(const Values& parts) {
    Formula a = parts[0], b = parts[1], c = parts[2];
    Formula size = greatest(magnitude(a), greatest(magnitude(b), magnitude(c)));
    Formula is_large = size > (format_.is_double ? 0x1p500 : 0x1p60);
    Formula is_small = size < (format_.is_double ? 0x1p-480 : 0x1p-50);
    double down = format_.is_double ? 0x1p-520 : 0x1p-66, up = format_.is_double ? 0x1p600 : 0x1p90;
    Formula scale = either(is_large, down, either(is_small, up, size.like(1)));
    for (Formula* part : {&a, &b, &c}) *part = *part * scale;
    return apply(Op::Sqrt, {a * a + b * b + c * c}) *
           either(is_large, 1 / down, either(is_small, 1 / up, size.like(1)));
  }

  Formula nearest_whole(const Formula& x) { return apply(Op::Floor, {x + 0.5}); }

  Formula power_of_two(const Formula& whole) const {
    Formula exponent = (whole + format_.exponent_bias).to(ScalarKind::U32).to(format_.word);
    return (exponent << format_.fraction_bits).bits_as(format_.real);
  }

  /// In two steps, so that neither factor overflows or is subnormal.
  Formula times_power_of_two(const Formula& x, const Formula& whole) {
    Formula first_step = nearest_whole(whole * 0.5);
    return x * power_of_two(first_step) * power_of_two(whole - first_step);
  }

  /// Past this, an exponential is zero or infinite.
  Formula bounded_exponent(const Formula& x) const {
    double limit = format_.is_double ? 1100 : 160;
    return either(x > limit, limit, either(x < -limit, -limit, x));
  }

  /// Of a double.
  Formula exponential(Formula x, bool is_base_two) {
    x = bounded_exponent(x);
    Formula whole = nearest_whole(is_base_two ? x : x * numbers::log2e);
    Formula rest = is_base_two ? (x - whole) * numbers::ln2 : take_multiple(x, whole, parts_of_ln2);
    return times_power_of_two(series(rest, {.of_double = 14}, [](int n) { return 1 / factorial(n); }), whole);
  }

  /// The logarithm of a positive, finite number is `exponent * ln 2 + of_mantissa`.
  struct Logarithm {
    Formula exponent;
    Formula of_mantissa;
  };

  Logarithm split_logarithm(const Formula& x) const {
    constexpr int lift = 64;
    Formula is_subnormal = x < std::ldexp(1, 1 - format_.exponent_bias);
    Formula bits = either(is_subnormal, x * std::ldexp(1, lift), x).bits_as(format_.word);
    Formula biased = bits >> format_.fraction_bits;
    Formula mantissa = (bits - ((biased - format_.exponent_bias) << format_.fraction_bits)).bits_as(format_.real);
    Formula is_large = mantissa > numbers::sqrt2;
    mantissa = either(is_large, mantissa * 0.5, mantissa);
    Formula exponent = biased.to(ScalarKind::I32) - format_.exponent_bias + is_large.to(ScalarKind::I32);
    Formula s = (mantissa - 1) / (mantissa + 1);
    return {either(is_subnormal, exponent - lift, exponent).to(format_.real),
            s * series(s * s, {5, 11}, [](int n) { return 2.0 / (2 * n + 1); })};
  }

  static Formula with_poles_of_logarithm(const Formula& x, const Formula& ordinary) {
    return either(equals(x, 0), -infinity, either(x < 0, not_a_number, either(x < infinity, ordinary, x)));
  }

  Formula logarithm(const Formula& x, bool is_base_two) const {
    auto [exponent, of_mantissa] = split_logarithm(x);
    return with_poles_of_logarithm(
        x, is_base_two ? exponent + of_mantissa * numbers::log2e : exponent * numbers::ln2 + of_mantissa);
  }

  /// The product of `y` with the exponent of `x` is taken in two exact parts. Rounded, it would cost a large power
  /// several digits.
  Formula power(const Formula& x, const Formula& y) {
    auto [exponent, of_mantissa] = split_logarithm(x);
    Formula rough = y * with_poles_of_logarithm(x, exponent + of_mantissa * numbers::log2e);
    Formula bounded = bounded_exponent(rough);
    Formula whole = nearest_whole(bounded);
    constexpr int bits_of_exponent = 12;
    Formula upper = (y.bits_as(format_.word) >> bits_of_exponent << bits_of_exponent).bits_as(format_.real);
    Formula rest = Formula(Op::Fma, {y - upper, exponent, Formula(Op::Fma, {upper, exponent, -whole})});
    rest = Formula(Op::Fma, {y * of_mantissa, numbers::log2e, rest});
    return times_power_of_two(apply(Op::Exp2, {either(equals(bounded, rough), rest, bounded - whole)}), whole);
  }

  Formula circular(Op op, const ReducedAngle& angle) const {
    Formula square = angle.rest * angle.rest;
    Formula sine = angle.rest * series(square, {5, 9}, [](int n) { return alternating(n) / factorial(2 * n + 1); });
    Formula cosine = series(square, {6, 10}, [](int n) { return alternating(n) / factorial(2 * n); });
    Formula quadrant = op == Op::Cos ? angle.right_angles + 1 : angle.right_angles;
    Formula is_even = equals(quadrant & 1, 0);
    if (op == Op::Tan) return either(is_even, sine, -cosine) / either(is_even, cosine, sine);
    return negated_if((quadrant & 2) > 0, either(is_even, sine, cosine));
  }

  Formula other_leg(const Formula& x) { return apply(Op::Sqrt, {(1 - x) * (1 + x)}); }

  Formula angle(const Formula& y, const Formula& x) const {
    Formula rise = magnitude(y), run = magnitude(x);
    Formula is_steep = rise > run;
    Formula shorter = either(is_steep, run, rise), longer = either(is_steep, rise, run);
    // A driver may multiply by the reciprocal, which must not be subnormal.
    Formula scale = either(longer > 0x1p120, x.like(0x1p-8), 1);
    // Two zeros or two infinities have no quotient.
    Formula slope = either(equals(rise, run), (rise > 0).to(format_.real), (shorter * scale) / (longer * scale));
    Formula is_past_eighth = slope > numbers::sqrt2 - 1;
    Formula t = either(is_past_eighth, (slope - 1) / (slope + 1), slope);
    Formula result = t * series(t * t, {8, 20}, [](int n) { return alternating(n) / (2 * n + 1); });
    result = either(is_past_eighth, result + numbers::pi / 4, result);
    result = either(is_steep, numbers::pi / 2 - result, result);
    return negated_if(format_.is_negative(y), either(format_.is_negative(x), numbers::pi - result, result));
  }

  /// (e^|x| + sign * e^-|x|) / 2. The first term is made from its square root, since it overflows before its half does.
  Formula mean_of_exponentials(const Formula& x, int sign) {
    Formula root = apply(Op::Exp, {magnitude(x) * 0.5});
    Formula rising = Formula(Op::Fma, {root, root * 0.5, 0});
    return rising + 0.25 * sign / rising;
  }

  Formula small_sinh(const Formula& x) const {
    return x * series(x * x, {6, 10}, [](int n) { return 1 / factorial(2 * n + 1); });
  }

  Formula hyperbolic_tangent(const Formula& x) {
    Formula sinh = small_sinh(x);
    Formula decay = apply(Op::Exp, {magnitude(x) * -2});
    return either(magnitude(x) < 1, sinh * apply(Op::Rsqrt, {1 + sinh * sinh}),
                  negated_if(x < 0, (1 - decay) / (1 + decay)));
  }

  ShaderMaths& maths_;
  Builder builder_;
  FloatFormat format_;
};

}  // namespace

bool ShaderMaths::replaces(Op op, ScalarKind kind) const {
  if (kind != ScalarKind::F32 && kind != ScalarKind::F64) return false;
  if (op == Op::Hypot) return true;
  if (target_ == Target::Cuda) return false;
  // The error of a driver's exponential is no more than a change in the last place of its argument would make.
  if (op == Op::Exp || op == Op::Exp2) return kind == ScalarKind::F64;
  if (op == Op::Rem || has(op, Transcendental)) return true;
  if (kind != ScalarKind::F64) return false;
  // Lavapipe leaves the fraction on a double above 2^24, and Direct3D converts a double to a float for all of these.
  if (op == Op::Trunc || op == Op::Round) return true;
  return target_ == Target::Hlsl && (has(op, Stepwise) || op == Op::Sqrt || op == Op::Rsqrt);
}

Function& ShaderMaths::function(Op op, ScalarKind kind) {
  Function*& made = functions_[{op, kind}];
  if (made) return *made;
  const Type* type = module_.types.scalar(kind);
  std::string name = std::string(info(op).name) + "_" + primitive_name(type);
  made = &module_.add_function(name, TypeList(info(op).min_operands, type), {type});
  Writer(*this, made->body(), kind).write(op, made->parameters());
  return *made;
}

}  // namespace ombre::gpu
