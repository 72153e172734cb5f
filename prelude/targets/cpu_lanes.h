// Arithmetic on SIMD lanes, for CPU kernels. The kernel defines OMBRE_WIDTH, the lanes in one vector: 4, 8 or 16.
// Every width works on every processor; the matching instruction set only makes it fast. A function that is named
// after an IR op implements it, for a vector and for the scalar that stands for a uniform value.
//
// Compile with -fwrapv -fno-strict-aliasing. No standard header is included, because parsing one takes longer than
// compiling most kernels.

#define INLINE static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, cold))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define EACH_LANE(lane) for (int lane = 0; lane < W; lane++)
#define UNROLLED _Pragma("GCC unroll 16")

#define OMBRE_AVX512 (OMBRE_WIDTH == 16 && __AVX512F__)
#define OMBRE_AVX (OMBRE_WIDTH == 8 && __AVX__)
#define OMBRE_SSE (OMBRE_WIDTH == 4 && __SSE4_1__)

namespace ombre::cpu {

using i8 = __INT8_TYPE__;
using i16 = __INT16_TYPE__;
using i32 = __INT32_TYPE__;
using i64 = __INT64_TYPE__;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using f32 = float;
using f64 = double;

constexpr int W = OMBRE_WIDTH;

template <class T, int N = W>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));
};
template <class T, int N = W>
using Vector = typename VectorOf<T, N>::Type;

using vi8 = Vector<i8>;
using vi16 = Vector<i16>;
using vi32 = Vector<i32>;
using vi64 = Vector<i64>;
using vu8 = Vector<u8>;
using vu16 = Vector<u16>;
using vu32 = Vector<u32>;
using vu64 = Vector<u64>;
using vf32 = Vector<f32>;
using vf64 = Vector<f64>;
/// A bool in each lane: all ones or all zeros.
using Mask = vi32;

template <class T>
T lane_of(T, ...);
template <class V>
auto lane_of(V vector, int) -> decltype(lane_of(vector[0], 0));
/// The type of a vector's lanes, or a scalar's own.
template <class V>
using Lane = decltype(lane_of(V{}, 0));

template <class V>
constexpr bool is_vector = sizeof(V) != sizeof(Lane<V>);
template <class V>
constexpr bool is_real = Lane<V>(0.5) != 0;
template <class V>
constexpr bool is_signed = Lane<V>(-1) < 0;
template <class V>
constexpr int bit_count = 8 * sizeof(Lane<V>);

#if OMBRE_WIDTH == 4
#define EACH_QUAD(F) F(0)
#elif OMBRE_WIDTH == 8
#define EACH_QUAD(F) F(0), F(4)
#else
#define EACH_QUAD(F) F(0), F(4), F(8), F(12)
#endif
#define COUNT_FROM(first) first, first + 1, first + 2, first + 3
constexpr vu32 lane_numbers = {EACH_QUAD(COUNT_FROM)};

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

template <class To, class From>
INLINE To bitcast(From value) {
  return __builtin_bit_cast(To, value);
}

/// Subtracting zero, unlike adding it, keeps the sign of a zero.
template <class T>
INLINE auto splat(T value) {
  return value - Vector<T>{};
}
INLINE Mask splat(bool value) { return splat(-i32(value)); }

/// C's conversion, lane by lane.
template <class T, class V>
INLINE auto cast(V value) {
  if constexpr (is_vector<V>) {
    return __builtin_convertvector(value, Vector<T>);
  } else {
    return T(value);
  }
}

/// Of a comparison of any type.
template <class V>
INLINE Mask mask(V comparison) {
  return cast<i32>(comparison);
}
INLINE bool mask(bool comparison) { return comparison; }

/// Makes the compiler keep a vector in one register as it is. Left alone, clang packs masks into bits and back at each
/// branch, and merges the steps of a transposition into many more shuffles.
template <class V>
INLINE V pinned(V value) {
#if OMBRE_AVX || OMBRE_SSE
  asm("" : "+x"(value));
#endif
  return value;
}

template <class V>
INLINE V select(Mask lanes, V a, V b) {
  return cast<Lane<decltype(a < b)>>(lanes) < 0 ? a : b;
}
template <class T>
INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

/// Zero in the lanes that are off.
template <class V>
INLINE V only(Mask lanes, V value) {
  using Bits = decltype(value < value);
  return V(Bits(value) & cast<Lane<Bits>>(lanes));
}

/// One bit for each lane.
INLINE u32 bits(Mask lanes) {
#if OMBRE_AVX512
  return __builtin_ia32_cmpd512_mask(lanes, vi32{}, 1, 0xffff);
#elif OMBRE_AVX
  return __builtin_ia32_movmskps256(vf32(lanes));
#elif OMBRE_SSE
  return __builtin_ia32_movmskps(vf32(lanes));
#else
  vu32 weights = vu32(lanes) & (splat(1u) << lane_numbers);
  u32 result = 0;
  UNROLLED EACH_LANE(lane) result += weights[lane];
  return result;
#endif
}
INLINE bool any(Mask lanes) {
#if OMBRE_AVX
  return !__builtin_ia32_vtestzps256(vf32(lanes), vf32(lanes));
#else
  return bits(lanes) != 0;
#endif
}
INLINE bool all(Mask lanes) { return bits(lanes) == (1u << W) - 1; }

/// The sum of the lanes.
template <class V>
INLINE Lane<V> total(V value) {
  using Quad = Vector<Lane<V>, 4>;
  struct Quads {
    Quad at[W / 4];
  };
  Quads quads = bitcast<Quads>(value);
  Quad sum = quads.at[0];
  UNROLLED for (int i = 1; i < W / 4; i++) sum += quads.at[i];
  sum += SHUFFLE(sum, sum, 2, 3, 2, 3);
  return sum[0] + sum[1];
}

template <class... Rest>
INLINE i32 largest(vi32 value, Rest... rest) {
  ((value = rest > value ? rest : value), ...);
  i32 result = value[0];
  UNROLLED EACH_LANE(lane) result = value[lane] > result ? value[lane] : result;
  return result;
}

/// Applies a scalar function to each lane.
template <class F, class V, class... Rest>
INLINE V map(F function, V value, Rest... rest) {
  if constexpr (is_vector<V>) {
    EACH_LANE(lane) value[lane] = function(value[lane], rest[lane]...);
    return value;
  } else {
    return function(value, rest...);
  }
}

/// `value` in every lane of a `V`.
template <class V>
INLINE V all_of(Lane<V> value) {
  return V(value - V{});
}

/// These two give `b` if either is a NaN, which is one instruction on x86.
template <class V>
INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}
template <class V>
INLINE V greater(V a, V b) {
  return a > b ? a : b;
}

template <class V>
INLINE V min(V a, V b) {
  return b != b ? a : lesser(a, b);
}
template <class V>
INLINE V max(V a, V b) {
  return b != b ? a : greater(a, b);
}

template <class V>
INLINE V abs(V a) {
  return a < 0 ? V(-a) : a;
}
INLINE f32 abs(f32 a) { return __builtin_fabsf(a); }
INLINE f64 abs(f64 a) { return __builtin_fabs(a); }
INLINE vf32 abs(vf32 a) { return vf32(vu32(a) << 1 >> 1); }
INLINE vf64 abs(vf64 a) { return vf64(vu64(a) << 1 >> 1); }

/// Integer division that cannot trap.
template <class V>
INLINE V div(V a, V b) {
  V divisor = b == 0 ? all_of<V>(1) : b;
  if constexpr (is_signed<V>) {
    a = b == -1 ? V(-a) : a;
    divisor = b == -1 ? all_of<V>(1) : divisor;
  }
  V quotient;
  if constexpr (is_vector<V> && bit_count<V> <= 32) {
    quotient = cast<Lane<V>>(cast<f64>(a) / cast<f64>(divisor));
  } else {
    quotient = a / divisor;
  }
  return b == 0 ? V{} : quotient;
}

template <class V>
INLINE V rem(V a, V b) {
  return b == 0 ? V{} : V(a - div(a, b) * b);
}

template <class T>
INLINE u64 unsigned_bits(T value) {
  return u64(value) << (64 - bit_count<T>) >> (64 - bit_count<T>);
}

template <class V>
INLINE V count_bits(V a) {
  return map([](Lane<V> x) { return __builtin_popcountll(unsigned_bits(x)); }, a);
}
template <class V>
INLINE V highest_bit(V a) {
  return map([](Lane<V> x) { return x ? 63 - __builtin_clzll(unsigned_bits(x)) : -1; }, a);
}
template <class V>
INLINE V lowest_bit(V a) {
  return map([](Lane<V> x) { return x ? __builtin_ctzll(x) : -1; }, a);
}
template <class V>
INLINE V reverse_bits(V a) {
  auto reverse = [](Lane<V> x) {
    u64 r = __builtin_bswap64(x);
    r = (r & 0x0f0f0f0f0f0f0f0f) << 4 | (r >> 4 & 0x0f0f0f0f0f0f0f0f);
    r = (r & 0x3333333333333333) << 2 | (r >> 2 & 0x3333333333333333);
    r = (r & 0x5555555555555555) << 1 | (r >> 1 & 0x5555555555555555);
    return r >> (64 - bit_count<V>);
  };
  return map(reverse, a);
}

/// From a float to an integer. What does not fit becomes the nearest that does, and a NaN becomes zero.
template <class T, class V>
INLINE auto saturated(V value) {
  using Real = Lane<V>;
#if OMBRE_AVX
  // The instruction gives the lowest integer for all that does not fit.
  if constexpr (sizeof(V) == sizeof(vf32) && sizeof(Real) == 4 && sizeof(T) == 4 && is_signed<T>) {
    return (vi32(__builtin_ia32_cvttps2dq256(value)) ^ (value >= 0x1p31f)) & (value == value);
  }
#endif
  constexpr T highest = T(~u64(0) >> (64 - bit_count<T> + is_signed<T>));
  constexpr Real lowest = is_signed<T> ? -Real(highest) - 1 : 0;
  auto is_too_large = mask(value >= 2 * Real(highest / 2 + 1));
  V inside = select(is_too_large | mask(value != value), V{}, greater(value, all_of<V>(lowest)));
  auto result = cast<T>(inside);
  return select(is_too_large, all_of<decltype(result)>(highest), result);
}

// A half is held in a float, and rounded after each operation.

INLINE vu32 pack_half(vf32 value) {
  vi32 magnitude = vi32(abs(value));
  vi32 subnormal = vi32(vf32(magnitude) + 0.5f) - 0x3f000000;
  vi32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  vi32 finite = magnitude < 0x38800000 ? subnormal : lesser(normal, splat(0x7c00));
  return vu32(magnitude > 0x7f800000 ? splat(0x7e00) : finite) | (vu32(value) >> 16 & 0x8000);
}

INLINE vf32 unpack_half(vu32 half) {
  vi32 magnitude = vi32(half & 0x7fff);
  vi32 subnormal = vi32(cast<f32>(magnitude) * 0x1p-24f);
  vi32 normal = (magnitude << 13) + (magnitude >= 0x7c00 ? splat(0x70000000) : splat(0x38000000));
  return vf32(vu32(magnitude < 0x400 ? subnormal : normal) | (half & 0x8000) << 16);
}

INLINE u32 pack_half(f32 value) { return pack_half(splat(value))[0]; }
INLINE f32 unpack_half(u32 half) { return unpack_half(splat(half))[0]; }

template <class V>
INLINE V round_to_half(V value) {
  return unpack_half(pack_half(value));
}

}  // namespace ombre::cpu
