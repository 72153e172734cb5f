#include "targets/gpu/remainders.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace ombre::gpu {
namespace {

using namespace ir;

/// The bits of 1 / (2 pi) after the point, as far as the largest double needs them.
constexpr uint64_t turns_in_a_radian[] = {
    0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158, 0x6dc91b8e909374b8,
    0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
    0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea};

/// pi / 2 in parts of 12 bits and of 33, whose multiples are exact for angles up to the limits below.
constexpr double float_right_angle[] = {0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184698p-44};
constexpr double double_right_angle[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
constexpr double largest_small_float_angle = 0x1p12;
constexpr double largest_small_double_angle = 0x1p20;

/// A finite size as `whole * 2^(exponent - exponent_bias - fraction_bits)`. Both are unsigned words.
struct Digits {
  Formula whole;
  Formula exponent;
};

Digits digits_of(const Formula& size, const FloatFormat& format) {
  Formula bits = size.bits_as(format.word);
  Formula exponent = greatest(bits >> format.fraction_bits, 1);
  return {bits - ((exponent - 1) << format.fraction_bits), exponent};
}

Formula is_finite_size(const Formula& size) { return size < std::numeric_limits<double>::infinity(); }

/// The upper word of a product of words.
Formula upper_product(const Formula& a, const Formula& b, const FloatFormat& format) {
  int half = format.width / 2;
  Formula mask = a.like(std::ldexp(1, half) - 1);
  Formula a_low = a & mask, a_high = a >> half, b_low = b & mask, b_high = b >> half;
  Formula middle = a_high * b_low + ((a_low * b_low) >> half);
  Formula crossed = a_low * b_high + (middle & mask);
  return a_high * b_high + (middle >> half) + (crossed >> half);
}

/// Three words of 1 / (2 pi), from bit `position` on. Position 0 is one word before the point.
std::vector<Formula> turn_words_from(const Formula& position, const FloatFormat& format) {
  constexpr size_t wanted = 3;
  size_t last_index = (format.exponent_bias - format.fraction_bits + format.width) / format.width;
  std::vector<Formula> words = {position.like(0)};
  for (size_t at = 0; at < last_index + wanted; ++at) {
    uint64_t bits = format.is_double ? turns_in_a_radian[at] : uint32_t(turns_in_a_radian[at / 2] >> (at % 2 ? 0 : 32));
    words.push_back(Formula::integer(format.word, bits));
  }
  // Each bit of the index moves all the words, so that no table need be in memory.
  for (size_t step = std::bit_floor(last_index); step > 0; step /= 2) {
    Formula stays = equals(position & int(step * format.width), 0);
    for (size_t at = 0; at + step < words.size(); ++at) words[at] = either(stays, words[at], words[at + step]);
  }
  Formula shift = position & (format.width - 1);
  std::vector<Formula> shifted;
  for (size_t at = 0; at < wanted; ++at) {
    shifted.push_back((words[at] << shift) | (words[at + 1] >> 1 >> (format.width - 1 - shift)));
  }
  return shifted;
}

/// Payne and Hanek's method: the product with 1 / (2 pi) in integers, without the bits that only count whole turns.
ReducedAngle reduce_large_angle(const Formula& angle, const FloatFormat& format) {
  auto [whole, exponent] = digits_of(magnitude(angle), format);
  std::vector<Formula> words =
      turn_words_from(exponent - (format.exponent_bias + format.fraction_bits - format.width), format);
  Formula middle = whole * words[1];
  Formula low = middle + upper_product(whole, words[2], format);
  Formula high = whole * words[0] + upper_product(whole, words[1], format) + (low < middle).to(format.word);

  int right_angle_bit = format.width - 2;
  Formula right_angles = (high + std::ldexp(1, right_angle_bit - 1)) >> right_angle_bit;
  Formula left = (high - (right_angles << right_angle_bit)).to(format.signed_word);
  double unit = std::ldexp(1, -format.width);
  Formula rest = (left.to(format.real) + low.to(format.real) * unit) * (2 * std::numbers::pi * unit);
  Formula count = right_angles.to(ScalarKind::U32);
  return {negated_if(angle < 0, rest), either(angle < 0, 4 - count, count)};
}

ReducedAngle reduce_small_angle(const Formula& angle, const FloatFormat& format) {
  Formula count = (angle * (2 * std::numbers::inv_pi) + negated_if(angle < 0, angle.like(0.5))).to(ScalarKind::I32);
  Formula rest = take_multiple(angle, count.to(format.real), format.is_double ? double_right_angle : float_right_angle);
  return {either(is_finite_size(magnitude(angle)), rest, std::numeric_limits<double>::quiet_NaN()),
          count.to(ScalarKind::U32)};
}

}  // namespace

Formula take_multiple(Formula x, const Formula& count, ArrayRef<double> parts) {
  // The fused form is marked as precise, which keeps a driver from adding the parts first.
  for (double part : parts) x = Formula(Op::Fma, {count, -part, x});
  return x;
}

ReducedAngle reduce_angle(Builder& builder, Value* angle) {
  FloatFormat format(angle->type()->scalar);
  Formula size = magnitude(Formula(angle));
  double limit = format.is_double ? largest_small_double_angle : largest_small_float_angle;
  Value* is_large = ((size > limit) & is_finite_size(size)).write(builder);
  Instruction& branch = builder.branch(is_large, {angle->type(), builder.types().u32()});
  for (size_t arm : {0, 1}) {
    Builder inside(branch.region(arm), builder.location);
    ReducedAngle reduced = arm == 0 ? reduce_large_angle(angle, format) : reduce_small_angle(angle, format);
    inside.yield({reduced.rest.write(inside), reduced.right_angles.write(inside)});
  }
  return {branch.result(0), branch.result(1)};
}

Formula exact_remainder(Builder& builder, Value* x, Value* y) {
  FloatFormat format(x->type()->scalar);
  Formula size = magnitude(Formula(x)), modulus = magnitude(Formula(y));
  Digits dividend = digits_of(size, format), divisor = digits_of(modulus, format);
  Formula is_defined = is_finite_size(size) & (modulus > 0);

  // Long division, by as many bits at a time as a word has to spare. Only a large quotient needs the loop.
  int step = format.width - format.fraction_bits - 1;
  Formula gap = either(is_defined & (size > modulus), dividend.exponent - divisor.exponent, 0);
  Formula trips = (greatest(gap, 1) - 1).to(ScalarKind::U32) / step;
  Formula whole = greatest(divisor.whole, 1).write(builder);
  Value* first = ((dividend.whole << (gap - (trips * step).to(format.word))) % whole).write(builder);
  Formula rest = builder.repeat(trips.to(ScalarKind::I32).write(builder), {first},
                                [&](Builder& inside, Value*, const Values& carried) -> Values {
                                  return {((Formula(carried[0]) << step) % whole).write(inside)};
                                })[0];

  Formula scale = (divisor.exponent << format.fraction_bits).bits_as(format.real);
  Formula result = negated_if(Formula(x) < 0, rest.to(format.real) * std::ldexp(1, -format.fraction_bits) * scale);
  return either(is_defined, either(size < modulus, x, result), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace ombre::gpu
