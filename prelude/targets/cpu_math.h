// Elementary functions on SIMD lanes, with C's results for zeros, infinities and NaNs. docs/cpu.md lists their errors.
// A uniform float takes the same path as a vector, so that a result does not depend on which it is. Doubles go to the
// C library one lane at a time.

namespace ombre::cpu {

constexpr f32 infinity = __builtin_inff();
constexpr f32 not_a_number = __builtin_nanf("");
constexpr f32 half_pi = 1.57079632679489662f;
/// What `half_pi` lacks.
constexpr f32 half_pi_rest = -4.37113883e-8f;
constexpr f32 log2_e = 1.44269504088896341f;
constexpr f32 ln_2 = 0.693147180559945309f;
/// Adding it rounds a float to a whole number, which then sits in the low bits.
constexpr f32 rounder = 0x1.8p23f;

INLINE vf32 sqrt(vf32 x) {
#if OMBRE_AVX512 && defined(__clang__)
  return __builtin_ia32_sqrtps512(x, 4);
#elif OMBRE_AVX512
  return __builtin_ia32_sqrtps512_mask(x, x, 0xffff, 4);
#elif OMBRE_AVX
  return __builtin_ia32_sqrtps256(x);
#elif OMBRE_SSE
  return __builtin_ia32_sqrtps(x);
#else
  return map([](f32 a) { return __builtin_sqrtf(a); }, x);
#endif
}
INLINE f32 sqrt(f32 x) { return __builtin_sqrtf(x); }

#if OMBRE_AVX512
#define ROUND(x, mode, function) __builtin_ia32_rndscaleps_mask(x, mode, x, 0xffff, 4)
#elif OMBRE_AVX
#define ROUND(x, mode, function) __builtin_ia32_roundps256(x, mode)
#elif OMBRE_SSE
#define ROUND(x, mode, function) __builtin_ia32_roundps(x, mode)
#else
#define ROUND(x, mode, function) map([](f32 a) { return function(a); }, x)
#endif
INLINE vf32 round(vf32 x) { return ROUND(x, 8, __builtin_rintf); }
INLINE vf32 floor(vf32 x) { return ROUND(x, 9, __builtin_floorf); }
INLINE vf32 ceil(vf32 x) { return ROUND(x, 10, __builtin_ceilf); }
INLINE vf32 trunc(vf32 x) { return ROUND(x, 11, __builtin_truncf); }

INLINE vf32 fma(vf32 a, vf32 b, vf32 c) {
#if OMBRE_AVX512
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 4);
#elif OMBRE_AVX && __FMA__
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif __ARM_FEATURE_FMA
  return map([](f32 x, f32 y, f32 z) { return __builtin_fmaf(x, y, z); }, a, b, c);
#else
  return cast<f32>(cast<f64>(a) * cast<f64>(b) + cast<f64>(c));
#endif
}

/// The coefficients start with the constant one.
template <class V, class... Rest>
INLINE V polynomial(V x, Lane<V> first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return polynomial(x, rest...) * x + first;
  }
}

/// The same with half the wait, since it takes the terms in pairs. It rounds the largest term twice, so it suits small
/// corrections.
template <class... Rest>
INLINE vf32 paired_polynomial(vf32 x, f32 first, f32 second, Rest... rest) {
  if constexpr (sizeof...(rest) < 2) {
    return ((x * second + first) + ... + (x * x * rest));
  } else {
    return paired_polynomial(x, rest...) * (x * x) + (x * second + first);
  }
}

INLINE vu32 sign_of(vf32 x) { return vu32(x) & 0x80000000u; }
INLINE vf32 flip(vf32 x, vu32 sign) { return vf32(vu32(x) ^ sign); }

/// Like `rounder`, but the low bits then hold the sum of two biased exponents.
constexpr f32 exponent_rounder = rounder + 254;

/// (1 + x) * 2^n for |n| < 250, where `rounded` is n + exponent_rounder. Two steps reach the subnormals and infinity.
INLINE vf32 scale_one_plus(vf32 x, vf32 rounded) {
  vu32 half = vu32(rounded) >> 1;
  vf32 first = vf32(half << 23);
  return (x * first + first) * vf32((vu32(rounded) - half) << 23);
}

/// e^r - 1 for |r| <= ln(2) / 2.
INLINE vf32 small_expm1(vf32 r) {
  return paired_polynomial(r, 0.49999994f, 0.166665211f, 0.041668389f, 8.36871006e-3f, 1.38146130e-3f) * (r * r) + r;
}

/// e^x * 2^shift. Lanes that underflow to zero skip the arithmetic, which is slow for them on some processors.
INLINE vf32 shifted_exp(vf32 x, i32 shift) {
  Mask matters = ~(x < -104.0f);
  x = only(matters, lesser(splat(90.0f), x));
  vf32 rounded = x * log2_e + (exponent_rounder + shift);
  vf32 n = rounded - (exponent_rounder + shift);
  vf32 r = x - n * 0.693359375f + n * 2.12194440e-4f;
  return only(matters, scale_one_plus(small_expm1(r), rounded));
}

INLINE vf32 exp(vf32 x) { return shifted_exp(x, 0); }

INLINE vf32 exp2(vf32 x) {
  Mask matters = ~(x < -151.0f);
  x = only(matters, lesser(splat(129.0f), x));
  vf32 rounded = x + exponent_rounder;
  return only(matters, scale_one_plus(small_expm1((x - (rounded - exponent_rounder)) * ln_2), rounded));
}

/// A positive number as mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
struct Factored {
  vf32 mantissa;
  vi32 exponent;
};

INLINE Factored factor(vf32 x) {
  Mask is_subnormal = x < 0x1p-126f;
  vi32 raw = vi32(select(is_subnormal, x * 0x1p24f, x));
  vi32 exponent = (raw - 0x3f3504f3) >> 23;
  return {vf32(raw - (exponent << 23)), exponent - (is_subnormal & 24)};
}

/// ln(1 + f) - f, where 1 + f is a mantissa.
INLINE vf32 log_correction(vf32 f) {
  return paired_polynomial(f, -0.5f, 3.3333331174e-1f, -2.4999993993e-1f, 2.0000714765e-1f, -1.6668057665e-1f,
                           1.4249322787e-1f, -1.2420140846e-1f, 1.1676998740e-1f, -1.1514610310e-1f, 7.0376836292e-2f) *
         (f * f);
}

INLINE vf32 with_log_poles(vf32 x, vf32 ordinary) {
  vf32 special = select(x == 0.0f, splat(-infinity), vf32(vi32(x) | (x < 0.0f)));
  return select((x > 0.0f) & (x < infinity), ordinary, special);
}

INLINE vf32 log(vf32 x) {
  Factored parts = factor(x);
  vf32 f = parts.mantissa - 1.0f, e = cast<f32>(parts.exponent);
  return with_log_poles(x, log_correction(f) - e * 2.12194440e-4f + f + e * 0.693359375f);
}

INLINE vf32 log2(vf32 x) {
  Factored parts = factor(x);
  vf32 f = parts.mantissa - 1.0f;
  return with_log_poles(x, log_correction(f) * log2_e + f * 0.44269504088896341f + f + cast<f32>(parts.exponent));
}

/// `magnitude` is |x|^y for the lanes in which that is ordinary.
COLD vf32 unusual_pow(vf32 x, vf32 y, vf32 magnitude) {
  Mask is_whole = trunc(y) == y;
  Mask is_odd = is_whole & (trunc(y * 0.5f) != y * 0.5f);
  Mask is_extreme = (x == 0.0f) | (abs(x) == infinity);
  vf32 result = select(is_extreme, only((x == 0.0f) ^ (y > 0.0f), splat(infinity)), magnitude);
  result = flip(result, only(is_odd, sign_of(x)));
  result = select((x != x) | (y != y) | ((x < 0.0f) & ~is_extreme & ~is_whole), splat(not_a_number), result);
  return select((y == 0.0f) | (x == 1.0f), splat(1.0f), result);
}

INLINE vf32 clamped_exponent(vf32 n) { return lesser(greater(n, splat(-200.0f)), splat(200.0f)); }

/// Works in doubles, because the exponent multiplies the error of the logarithm, and so that 3^2 is exactly 9.
INLINE vf32 pow(vf32 x, vf32 y) {
  Factored parts = factor(abs(x));
  vf64 m = cast<f64>(parts.mantissa);
  vf64 s = (m - 1.0) / (m + 1.0);
  vf64 log2_x = s * polynomial(s * s, 2.8853900817779268, 0.9617966939259756, 0.5770780163555853, 0.4121985831111324,
                               0.3205988979753252, 0.2623081892525388) +
                cast<f64>(parts.exponent);
  vf64 power = log2_x * cast<f64>(lesser(greater(y, splat(-1e10f)), splat(1e10f)));
  vf64 n = (power + 0x1.8p52) - 0x1.8p52;
  vf64 fraction = polynomial(power - n, 1.0, 0.6931471805599453, 0.2402265069591007, 0.05550410866482158,
                             0.009618129107628477, 1.3333558146428443e-3, 1.5403530393381609e-4, 1.525273380405984e-5);
  vf32 result = scale_one_plus(cast<f32>(fraction) - 1.0f, clamped_exponent(cast<f32>(n)) + exponent_rounder);
  if (UNLIKELY(!all((x > 0.0f) & (x < infinity) & (y == y)))) return unusual_pow(x, y, result);
  return result;
}

/// For a constant `y` between -3 and 3 that is not whole.
INLINE vf32 fractional_pow(vf32 x, f32 y) {
  Factored parts = factor(x);
  vf32 f = parts.mantissa - 1.0f, e = cast<f32>(parts.exponent);
  vf32 logarithm = log_correction(f) + f;
  vf32 rounded = e * y + (logarithm * (y * log2_e)) + exponent_rounder;
  vf32 r = fma(splat(y), logarithm, fma(e, splat(y), exponent_rounder - rounded) * ln_2);
  if (abs(y) > 1) rounded = clamped_exponent(rounded - exponent_rounder) + exponent_rounder;
  // Zero and infinity give themselves or each other. A negative base gives a NaN, and so does a NaN.
  vi32 special = (vi32(abs(x)) ^ (y < 0 ? bitcast<i32>(infinity) : 0)) | ~((x == 0.0f) | (abs(x) == infinity));
  return select((x > 0.0f) & (x < infinity), scale_one_plus(small_expm1(r), rounded), vf32(special));
}
INLINE f32 fractional_pow(f32 x, f32 y) { return fractional_pow(splat(x), y)[0]; }

/// The sine and cosine of what is left of an angle after `quadrant` right angles.
struct Reduced {
  vf32 sine, cosine;
  vu32 quadrant;
};

INLINE Reduced reduce(vf32 x) {
  vf32 rounded = x * 0.636619772367581343f + rounder;
  vf32 n = rounder - rounded;
  vf32 r = fma(n, splat(-1.71512449e-15f), fma(n, splat(half_pi_rest), fma(n, splat(half_pi), x)));
  vf32 z = r * r;
  vf32 sine = r * (polynomial(z, -1.6666654611e-1f, 8.3321608736e-3f, -1.9515295891e-4f) * z) + r;
  vf32 cosine = polynomial(z, 1.0f, -0.5f, 4.166664568298827e-2f, -1.388731625493765e-3f, 2.443315711809948e-5f);
  return {select(x == 0.0f, x, sine), cosine, vu32(rounded)};
}

INLINE vf32 sine_in(Reduced angle, vu32 quadrant) {
  return flip(select(vi32(quadrant << 31), angle.cosine, angle.sine), quadrant >> 1 << 31);
}

COLD vf32 recompute_lanes(Mask lanes, f32 (*function)(f32), vf32 x, vf32 result) {
  EACH_LANE(lane) {
    if (lanes[lane]) result[lane] = function(x[lane]);
  }
  return result;
}

/// `reduce` runs out of digits for a large angle, so the C library takes over.
INLINE vf32 with_large_angles(f32 (*function)(f32), vf32 x, vf32 ordinary) {
  Mask is_large = abs(x) > 1e5f;
  return UNLIKELY(any(is_large)) ? recompute_lanes(is_large, function, x, ordinary) : ordinary;
}

INLINE vf32 sin(vf32 x) {
  Reduced angle = reduce(x);
  return with_large_angles([](f32 a) { return __builtin_sinf(a); }, x, sine_in(angle, angle.quadrant));
}

INLINE vf32 cos(vf32 x) {
  Reduced angle = reduce(x);
  return with_large_angles([](f32 a) { return __builtin_cosf(a); }, x, sine_in(angle, angle.quadrant + 1));
}

INLINE vf32 tan(vf32 x) {
  Reduced angle = reduce(x);
  vf32 ratio = sine_in(angle, angle.quadrant) / sine_in(angle, angle.quadrant + 1);
  return with_large_angles([](f32 a) { return __builtin_tanf(a); }, x, ratio);
}

/// asin(x) for |x| <= 1/2, and otherwise half of acos(|x|).
INLINE vf32 reduced_asin(vf32 x, Mask is_large) {
  vf32 z = select(is_large, 0.5f - 0.5f * abs(x), x * x);
  vf32 r = select(is_large, sqrt(z), abs(x));
  return polynomial(z, 1.6666752422e-1f, 7.4953002686e-2f, 4.5470025998e-2f, 2.4181311049e-2f, 4.2163199048e-2f) * z *
             r +
         r;
}

INLINE vf32 asin(vf32 x) {
  Mask is_large = abs(x) > 0.5f;
  vf32 a = reduced_asin(x, is_large);
  return flip(select(is_large, half_pi - (2.0f * a - half_pi_rest), a), sign_of(x));
}

INLINE vf32 acos(vf32 x) {
  Mask is_large = abs(x) > 0.5f;
  vf32 a = flip(reduced_asin(x, is_large), sign_of(x));
  return select(is_large, 2.0f * a + only(x < 0.0f, splat(2 * half_pi)), half_pi - (a - half_pi_rest));
}

INLINE vf32 atan2(vf32 y, vf32 x) {
  Mask is_steep = abs(y) > abs(x);
  vf32 low = select(is_steep, abs(x), abs(y)), high = select(is_steep, abs(y), abs(x));
  // Dividing equals would give a NaN for two zeros or two infinities.
  vf32 t = select(low == high, only(high != 0.0f, splat(1.0f)), low / high);
  vf32 z = t * t;
  vf32 a = polynomial(z, -0.333331018686294555664062f, 0.199926957488059997558594f, -0.142027363181114196777344f,
                      0.106347933411598205566406f, -0.0748900920152664184570312f, 0.0425049886107444763183594f,
                      -0.0159569028764963150024414f, 0.00282363896258175373077393f) *
               z * t +
           t;
  a = select(is_steep, half_pi - (a - half_pi_rest), a);
  a = select(vi32(x), 2 * half_pi - (a - 2 * half_pi_rest), a);
  return flip(a, sign_of(y));
}

INLINE vf32 atan(vf32 x) { return atan2(x, splat(1.0f)); }

INLINE vf32 cosh(vf32 x) {
  vf32 half = shifted_exp(abs(x), -1);
  return half + 0.25f / half;
}

INLINE vf32 sinh(vf32 x) {
  vf32 a = abs(x), z = x * x, half = shifted_exp(a, -1);
  vf32 small = polynomial(z, 1.66667160211e-1f, 8.33028376239e-3f, 2.03721912945e-4f) * z * a + a;
  return flip(select(a < 1.0f, small, half - 0.25f / half), sign_of(x));
}

INLINE vf32 tanh(vf32 x) {
  vf32 a = abs(x), z = x * x;
  vf32 series =
      polynomial(z, -3.33332819422e-1f, 1.33314422036e-1f, -5.37397155531e-2f, 2.06390887954e-2f, -5.70498872745e-3f);
  vf32 large = 1.0f - 2.0f / (exp(2.0f * lesser(splat(10.0f), a)) + 1.0f);
  return flip(select(a < 0.625f, series * z * a + a, large), sign_of(x));
}

INLINE vf32 fmod(vf32 a, vf32 b) {
  vf64 quotient = cast<f64>(a) / cast<f64>(b);
  if (UNLIKELY(!all((abs(a) < abs(b) * 0x1p28f) & (abs(b) < infinity)))) {
    return map([](f32 x, f32 y) { return __builtin_fmodf(x, y); }, a, b);
  }
  vf32 rest = cast<f32>(cast<f64>(a) - cast<f64>(cast<i32>(quotient)) * cast<f64>(b));
  return flip(abs(rest), sign_of(a));
}

#define FOR_DOUBLES(name, function)                                       \
  template <class... Rest>                                                \
  INLINE f64 name(f64 x, Rest... rest) {                                  \
    return __builtin_##function(x, rest...);                              \
  }                                                                       \
  template <class... Rest>                                                \
  INLINE vf64 name(vf64 x, Rest... rest) {                                \
    return map([](auto... lanes) { return name(lanes...); }, x, rest...); \
  }

#define FOR_OTHER_TYPES(name, function)       \
  FOR_DOUBLES(name, function)                 \
  template <class... Rest>                    \
  INLINE f32 name(f32 x, Rest... rest) {      \
    return name(splat(x), splat(rest)...)[0]; \
  }

// clang-format off
FOR_DOUBLES(sqrt, sqrt)
FOR_OTHER_TYPES(round, rint)  FOR_OTHER_TYPES(floor, floor) FOR_OTHER_TYPES(ceil, ceil) FOR_OTHER_TYPES(trunc, trunc)
FOR_OTHER_TYPES(fma, fma)     FOR_OTHER_TYPES(exp, exp)     FOR_OTHER_TYPES(exp2, exp2) FOR_OTHER_TYPES(log, log)
FOR_OTHER_TYPES(log2, log2)   FOR_OTHER_TYPES(pow, pow)     FOR_OTHER_TYPES(sin, sin)   FOR_OTHER_TYPES(cos, cos)
FOR_OTHER_TYPES(tan, tan)     FOR_OTHER_TYPES(asin, asin)   FOR_OTHER_TYPES(acos, acos) FOR_OTHER_TYPES(atan, atan)
FOR_OTHER_TYPES(atan2, atan2) FOR_OTHER_TYPES(sinh, sinh)   FOR_OTHER_TYPES(cosh, cosh) FOR_OTHER_TYPES(tanh, tanh)
FOR_OTHER_TYPES(fmod, fmod)
    // clang-format on

    template <class V>
    INLINE V rsqrt(V x) {
  return Lane<V>(1) / sqrt(x);
}

template <class V>
INLINE V sum_of_squares(V a, V b, V c) {
  V sum = a * a;
  sum = b * b + sum;
  return c * c + sum;
}

template <class T>
constexpr T smallest_full_sum = T(sizeof(T) == 8 ? 0x1p-962 : 0x1p-102);
template <class T>
constexpr T largest_safe_sum = T(sizeof(T) == 8 ? 0x1p1020 : 0x1p126);

/// Whether a sum of squares has all its digits, and is far from overflow.
template <class T>
INLINE bool is_ordinary_sum(T sum) {
  return sum >= smallest_full_sum<T> && sum <= largest_safe_sum<T>;
}
INLINE bool is_ordinary_sum(vf64 sum) { return all(mask((sum >= smallest_full_sum<f64>) & (sum <= largest_safe_sum<f64>))); }

/// One comparison does for both ends, once the range has been moved to the top of the signed integers.
INLINE bool is_ordinary_sum(vf32 sum) {
  u32 shift = 0x7fffffff - bitcast<u32>(largest_safe_sum<f32>);
  return !any(vi32(vu32(sum) + shift) < i32(bitcast<u32>(smallest_full_sum<f32>) + shift));
}

/// The rare sum that overflows or loses digits is made again, from operands that are scaled by a power of two.
template <class V>
INLINE V hypot(V a, V b, V c) {
  V sum = sum_of_squares(a, b, c);
  if (LIKELY(is_ordinary_sum(sum))) return sqrt(sum);
  constexpr bool is_double = sizeof(Lane<V>) == 8;
  auto is_small = mask(sum < smallest_full_sum<Lane<V>>), is_large = mask(sum > largest_safe_sum<Lane<V>>);
  V down = select(is_large, all_of<V>(is_double ? 0x1p-520 : 0x1p-66), all_of<V>(1));
  V scale = select(is_small, all_of<V>(is_double ? 0x1p600 : 0x1p100), down);
  return sqrt(sum_of_squares(a * scale, b * scale, c * scale)) / scale;
}

}  // namespace ombre::cpu
