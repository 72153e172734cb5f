// What ombre's CUDA kernels need besides the compiler's built-ins. It is pasted inside `namespace ombre`.

#define OMBRE_INLINE __device__ __forceinline__

using int8_t = signed char;
using int16_t = short;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint = unsigned int;
using uint64_t = unsigned long long;

// Halves are stored in 16 bits and computed on as floats.
#ifndef OMBRE_EMULATED_DEVICE
OMBRE_INLINE uint pack_half(float value) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
OMBRE_INLINE float unpack_half(uint bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16_t(bits)));
  return value;
}
#endif

struct half {
  uint16_t bits;
  half() = default;
  OMBRE_INLINE constexpr half(decltype(nullptr), uint16_t bits) : bits(bits) {}
  template <typename T>
  OMBRE_INLINE explicit half(T value) : bits(pack_half(float(value))) {}
  template <typename T>
  OMBRE_INLINE explicit operator T() const {
    return T(unpack_half(bits));
  }
};
OMBRE_INLINE constexpr half half_of_bits(uint16_t bits) { return half(nullptr, bits); }

template <typename To, typename From>
OMBRE_INLINE To bitcast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Vectors, aligned as their components are.
template <typename T, int N>
struct Vector;

template <typename T>
struct Vector<T, 2> {
  T x, y;
  Vector() = default;
  OMBRE_INLINE constexpr Vector(T x, T y) : x(x), y(y) {}
  OMBRE_INLINE constexpr explicit Vector(T all) : x(all), y(all) {}
  template <typename U>
  OMBRE_INLINE explicit Vector(Vector<U, 2> v) : x(T(v.x)), y(T(v.y)) {}
  OMBRE_INLINE T& operator[](int i) { return i == 0 ? x : y; }
  OMBRE_INLINE T operator[](int i) const { return i == 0 ? x : y; }
};

template <typename T>
struct Vector<T, 3> {
  T x, y, z;
  Vector() = default;
  OMBRE_INLINE constexpr Vector(T x, T y, T z) : x(x), y(y), z(z) {}
  OMBRE_INLINE constexpr explicit Vector(T all) : x(all), y(all), z(all) {}
  template <typename U>
  OMBRE_INLINE explicit Vector(Vector<U, 3> v) : x(T(v.x)), y(T(v.y)), z(T(v.z)) {}
  OMBRE_INLINE T& operator[](int i) { return i == 0 ? x : i == 1 ? y : z; }
  OMBRE_INLINE T operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
};

template <typename T>
struct Vector<T, 4> {
  T x, y, z, w;
  Vector() = default;
  OMBRE_INLINE constexpr Vector(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
  OMBRE_INLINE constexpr explicit Vector(T all) : x(all), y(all), z(all), w(all) {}
  template <typename U>
  OMBRE_INLINE explicit Vector(Vector<U, 4> v) : x(T(v.x)), y(T(v.y)), z(T(v.z)), w(T(v.w)) {}
  OMBRE_INLINE T& operator[](int i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
  OMBRE_INLINE T operator[](int i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

template <int... Components, typename T, int N>
OMBRE_INLINE Vector<T, sizeof...(Components)> swizzle(Vector<T, N> v) {
  return {v[Components]...};
}

// Signed integers wrap, which C++ leaves undefined.
#define OMBRE_WRAPPING(T, Bits)                                   \
  OMBRE_INLINE T add(T a, T b) { return T(Bits(a) + Bits(b)); }   \
  OMBRE_INLINE T sub(T a, T b) { return T(Bits(a) - Bits(b)); }   \
  OMBRE_INLINE T mul(T a, T b) { return T(Bits(a) * Bits(b)); }   \
  OMBRE_INLINE T neg(T a) { return T(Bits(0) - Bits(a)); }        \
  OMBRE_INLINE T shl(T a, T b) { return T(Bits(a) << b); }        \
  OMBRE_INLINE T abs(T a) { return a < 0 ? neg(a) : a; }          \
  OMBRE_INLINE T min(T a, T b) { return a < b ? a : b; }          \
  OMBRE_INLINE T max(T a, T b) { return a > b ? a : b; }          \
  OMBRE_INLINE Bits min(Bits a, Bits b) { return a < b ? a : b; } \
  OMBRE_INLINE Bits max(Bits a, Bits b) { return a > b ? a : b; }
OMBRE_WRAPPING(int, uint)
OMBRE_WRAPPING(int64_t, uint64_t)

OMBRE_INLINE uint count_bits(uint a) { return __popc(a); }
OMBRE_INLINE uint reverse_bits(uint a) { return __brev(a); }
OMBRE_INLINE uint highest_bit(uint a) { return 31 - __clz(a); }
OMBRE_INLINE uint lowest_bit(uint a) { return __ffs(a) - 1; }

template <typename T>
OMBRE_INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

// Extends a function of scalars to vectors.
#define OMBRE_ELEMENTWISE(name)                                                       \
  template <typename T, int N, typename... More>                                      \
  OMBRE_INLINE auto name(Vector<T, N> a, More... more) {                              \
    Vector<decltype(name(a.x, more.x...)), N> result;                                 \
    _Pragma("unroll") for (int i = 0; i < N; ++i) result[i] = name(a[i], more[i]...); \
    return result;                                                                    \
  }

// Defines a function of floats and doubles by one of C's, then extends it.
#define OMBRE_MATHS(name, in_c)                      \
  template <typename... More>                        \
  OMBRE_INLINE float name(float a, More... more) {   \
    return ::in_c##f(a, more...);                    \
  }                                                  \
  template <typename... More>                        \
  OMBRE_INLINE double name(double a, More... more) { \
    return ::in_c(a, more...);                       \
  }                                                  \
  OMBRE_ELEMENTWISE(name)

#define OMBRE_UNARY(op)                                           \
  template <typename T, int N>                                    \
  OMBRE_INLINE Vector<T, N> operator op(Vector<T, N> a) {         \
    _Pragma("unroll") for (int i = 0; i < N; ++i) a[i] = op a[i]; \
    return a;                                                     \
  }

#define OMBRE_BINARY(op)                                                    \
  template <typename T, int N>                                              \
  OMBRE_INLINE auto operator op(Vector<T, N> a, Vector<T, N> b) {           \
    Vector<decltype(a.x op b.x), N> result;                                 \
    _Pragma("unroll") for (int i = 0; i < N; ++i) result[i] = a[i] op b[i]; \
    return result;                                                          \
  }                                                                         \
  template <typename T, int N>                                              \
  OMBRE_INLINE auto operator op(Vector<T, N> a, T b) {                      \
    return a op Vector<T, N>(b);                                            \
  }                                                                         \
  template <typename T, int N>                                              \
  OMBRE_INLINE auto operator op(T a, Vector<T, N> b) {                      \
    return Vector<T, N>(a) op b;                                            \
  }

// clang-format off
OMBRE_ELEMENTWISE(add) OMBRE_ELEMENTWISE(sub) OMBRE_ELEMENTWISE(mul) OMBRE_ELEMENTWISE(neg) OMBRE_ELEMENTWISE(shl)
OMBRE_ELEMENTWISE(count_bits) OMBRE_ELEMENTWISE(reverse_bits) OMBRE_ELEMENTWISE(highest_bit)
OMBRE_ELEMENTWISE(lowest_bit) OMBRE_ELEMENTWISE(select)
OMBRE_MATHS(abs, fabs) OMBRE_MATHS(min, fmin) OMBRE_MATHS(max, fmax) OMBRE_MATHS(fmod, fmod) OMBRE_MATHS(fma, fma)
OMBRE_MATHS(floor, floor) OMBRE_MATHS(ceil, ceil) OMBRE_MATHS(trunc, trunc) OMBRE_MATHS(round, rint)
OMBRE_MATHS(sqrt, sqrt) OMBRE_MATHS(rsqrt, rsqrt) OMBRE_MATHS(pow, pow)
OMBRE_MATHS(exp, exp) OMBRE_MATHS(exp2, exp2) OMBRE_MATHS(log, log) OMBRE_MATHS(log2, log2)
OMBRE_MATHS(sin, sin) OMBRE_MATHS(cos, cos) OMBRE_MATHS(tan, tan)
OMBRE_MATHS(asin, asin) OMBRE_MATHS(acos, acos) OMBRE_MATHS(atan, atan) OMBRE_MATHS(atan2, atan2)
OMBRE_MATHS(sinh, sinh) OMBRE_MATHS(cosh, cosh) OMBRE_MATHS(tanh, tanh)
OMBRE_UNARY(-) OMBRE_UNARY(~) OMBRE_UNARY(!)
OMBRE_BINARY(+) OMBRE_BINARY(-) OMBRE_BINARY(*) OMBRE_BINARY(/) OMBRE_BINARY(%)
OMBRE_BINARY(&) OMBRE_BINARY(|) OMBRE_BINARY(^) OMBRE_BINARY(<<) OMBRE_BINARY(>>) OMBRE_BINARY(&&) OMBRE_BINARY(||)
OMBRE_BINARY(==) OMBRE_BINARY(!=) OMBRE_BINARY(<) OMBRE_BINARY(<=) OMBRE_BINARY(>) OMBRE_BINARY(>=)
    // clang-format on

    OMBRE_INLINE Vector<uint, 3> group_thread_id() {
  return {threadIdx.x, threadIdx.y, threadIdx.z};
}
OMBRE_INLINE Vector<uint, 3> group_id() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
OMBRE_INLINE Vector<uint, 3> group_count() { return {gridDim.x, gridDim.y, gridDim.z}; }
OMBRE_INLINE Vector<uint, 3> dispatch_thread_id() {
  return group_id() * Vector<uint, 3>(blockDim.x, blockDim.y, blockDim.z) + group_thread_id();
}

// CUDA has most of its 64-bit atomics only for unsigned integers.
#define OMBRE_ATOMIC(name, in_cuda)                                            \
  template <typename T, typename... Values>                                    \
  OMBRE_INLINE T name(T* address, Values... values) {                          \
    return in_cuda(address, values...);                                        \
  }                                                                            \
  template <typename... Values>                                                \
  OMBRE_INLINE int64_t name(int64_t* address, Values... values) {              \
    return in_cuda(reinterpret_cast<uint64_t*>(address), uint64_t(values)...); \
  }
// clang-format off
OMBRE_ATOMIC(atomic_add, atomicAdd) OMBRE_ATOMIC(atomic_and, atomicAnd) OMBRE_ATOMIC(atomic_or, atomicOr)
OMBRE_ATOMIC(atomic_xor, atomicXor) OMBRE_ATOMIC(atomic_exchange, atomicExch)
OMBRE_ATOMIC(atomic_compare_exchange, atomicCAS)
    // clang-format on

    template <typename T>
    OMBRE_INLINE T atomic_min(T* address, T value) {
  return atomicMin(address, value);
}
template <typename T>
OMBRE_INLINE T atomic_max(T* address, T value) {
  return atomicMax(address, value);
}

template <typename T>
OMBRE_INLINE half atomic_add(half* address, T value) {
  uint16_t found = address->bits, expected;
  do {
    expected = found;
    found = atomicCAS(&address->bits, expected, uint16_t(pack_half(unpack_half(expected) + float(value))));
  } while (found != expected);
  return half_of_bits(found);
}

// CUDA has none of these for integers of fewer than 32 bits, so they work on the aligned word around one.
template <typename T, typename Combine>
OMBRE_INLINE T update_in_word(T* address, Combine combine) {
  uint* word = reinterpret_cast<uint*>(reinterpret_cast<uint64_t>(address) & ~3ull);
  uint shift = uint(reinterpret_cast<uint64_t>(address) & 3) * 8;
  uint mask = ((1u << 8 * sizeof(T)) - 1) << shift;
  uint found = *word, expected;
  do {
    expected = found;
    found = atomicCAS(word, expected, (expected & ~mask) | (combine(expected >> shift) << shift & mask));
  } while (found != expected);
  return T(found >> shift);
}
#define OMBRE_NARROW_ATOMIC(T, name, op) \
  OMBRE_INLINE T name(T* address, T value) { return update_in_word(address, [=](uint old) { return old op value; }); }
#define OMBRE_NARROW_ATOMICS(T) \
  OMBRE_NARROW_ATOMIC(T, atomic_add, +) OMBRE_NARROW_ATOMIC(T, atomic_and, &) \
  OMBRE_NARROW_ATOMIC(T, atomic_or, |) OMBRE_NARROW_ATOMIC(T, atomic_xor, ^)
// clang-format off
OMBRE_NARROW_ATOMICS(int8_t) OMBRE_NARROW_ATOMICS(uint8_t) OMBRE_NARROW_ATOMICS(int16_t) OMBRE_NARROW_ATOMICS(uint16_t)
// clang-format on

OMBRE_INLINE double atomic_exchange(double* address, double value) {
  return bitcast<double>(atomicExch(reinterpret_cast<uint64_t*>(address), bitcast<uint64_t>(value)));
}

OMBRE_INLINE uint wave_lane_count() { return 32; }
OMBRE_INLINE uint thread_in_block() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
OMBRE_INLINE uint wave_lane_index() { return thread_in_block() % 32; }

// Combines each of `values` over `lanes`. Only the first of them has the whole results.
template <typename T, int N, typename Combine>
OMBRE_INLINE void warp_reduce(uint lanes, T (&values)[N], Combine combine) {
  if (lanes == ~0u) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
#pragma unroll
      for (T& value : values) value = combine(value, __shfl_down_sync(~0u, value, distance));
    }
    return;
  }
  // In each round a lane takes in the next one that is left, and every other lane drops out.
  uint lane = wave_lane_index();
  uint rank = __popc(lanes & ((1u << lane) - 1));
  uint later = lanes & (~1u << lane);
#pragma unroll 1
  for (; __ballot_sync(lanes, later != 0) != 0; rank /= 2) {
#pragma unroll
    for (T& value : values) {
      T next = __shfl_sync(lanes, value, later != 0 ? lowest_bit(later) : lane);
      if (later != 0) value = combine(value, next);
    }
    later &= __ballot_sync(lanes, rank % 2 == 0);
  }
}

// Each wave operation is given the lanes that take part, and waits for them.
#define OMBRE_WAVE_REDUCTION(name, combined)                       \
  template <typename T>                                            \
  OMBRE_INLINE T name(T value, uint lanes) {                       \
    T values[] = {value};                                          \
    warp_reduce(lanes, values, [](T a, T b) { return combined; }); \
    return __shfl_sync(lanes, values[0], lowest_bit(lanes));       \
  }
OMBRE_WAVE_REDUCTION(wave_sum, a + b)
OMBRE_WAVE_REDUCTION(wave_min, min(a, b))
OMBRE_WAVE_REDUCTION(wave_max, max(a, b))

template <typename T>
OMBRE_INLINE T wave_prefix_sum(T value, uint lanes) {
  T sum = 0;
  for (uint left = lanes; left != 0; left &= left - 1) {
    T other = __shfl_sync(lanes, value, lowest_bit(left));
    if (lowest_bit(left) < wave_lane_index()) sum += other;
  }
  return sum;
}

template <typename T>
OMBRE_INLINE T wave_read(T value, uint lane, uint lanes) {
  return __shfl_sync(lanes, value, lane);
}

template <typename T>
OMBRE_INLINE bool wave_all_equal(T value, uint lanes) {
  return __ballot_sync(lanes, value == __shfl_sync(lanes, value, lowest_bit(lanes))) == lanes;
}

OMBRE_INLINE Vector<uint, 4> wave_ballot(bool vote, uint lanes) { return {__ballot_sync(lanes, vote), 0, 0, 0}; }
OMBRE_INLINE bool wave_is_first_lane(uint lanes) { return wave_lane_index() == lowest_bit(lanes); }

// Among all the lanes that the warp has.
OMBRE_INLINE Vector<uint, 4> wave_ballot(bool vote) {
  uint from_warp_on = blockDim.x * blockDim.y * blockDim.z - thread_in_block() / 32 * 32;
  return wave_ballot(vote, from_warp_on >= 32 ? ~0u : (1u << from_warp_on) - 1);
}

template <int Bytes, typename T>
OMBRE_INLINE T* aligned(T* address) {
  return static_cast<T*>(__builtin_assume_aligned(address, Bytes));
}

// Sums into gradients. A zero touches no memory, so its address may be out of range.

OMBRE_INLINE bool is_one_address(uint lanes, const void* address) {
  int are_equal;
  __match_all_sync(lanes, reinterpret_cast<uint64_t>(address), &are_equal);
  return are_equal;
}

// Adds this lane's values, `Width` in one atomic where the device can. CUDA has those atomics since 12.1.
template <int Width, typename Stored, typename T, int N>
OMBRE_INLINE void add_each(Stored* address, const T (&values)[N]) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  if constexpr (Width > 1) {
    if (reinterpret_cast<uint64_t>(address) % (Width * sizeof(float)) == 0) {
#pragma unroll
      for (const float* v = values; v < values + N; v += Width, address += Width) {
        if (v[0] == 0 && v[1] == 0 && v[Width - 2] == 0 && v[Width - 1] == 0) continue;
        if constexpr (Width == 2) atomicAdd(reinterpret_cast<::float2*>(address), ::float2{v[0], v[1]});
        if constexpr (Width == 4) atomicAdd(reinterpret_cast<::float4*>(address), ::float4{v[0], v[1], v[2], v[3]});
      }
      return;
    }
  }
#endif
#pragma unroll
  for (int at = 0; at < N; ++at) {
    if (values[at] != T(0)) atomic_add(address + at, values[at]);
  }
}

// Halves the values that a lane holds at each exchange, until it has the whole warp's sum of one. That is the value
// numbered `lane * N / 32`, where N is a power of two.
template <int Distance = 16, typename T, int N>
OMBRE_INLINE T sum_in_full_warp(const T (&values)[N]) {
  if constexpr (Distance == 0) {
    return values[0];
  } else {
    bool takes_upper = N > 1 && (wave_lane_index() & Distance) != 0;
    T sums[(N + 1) / 2];
#pragma unroll
    for (int at = 0; at < (N + 1) / 2; ++at) {
      T lower = values[at], upper = values[at + N / 2];
      sums[at] = (takes_upper ? upper : lower) + __shfl_xor_sync(~0u, takes_upper ? lower : upper, Distance);
    }
    return sum_in_full_warp<Distance / 2>(sums);
  }
}

// Adds to the neighbours from `address` on, and only once for the warp if its active lanes all name one address.
template <int Width, typename Stored, typename T, typename... More>
OMBRE_INLINE void accumulate_run(Stored* address, T first, More... more) {
  constexpr int count = 1 + sizeof...(more);
  constexpr int padded = count > 16 ? 32 : count > 8 ? 16 : count > 4 ? 8 : count > 2 ? 4 : count;
  T values[] = {first, more...};
  uint lanes = __activemask();
  if (is_one_address(lanes, address)) {
    if (lanes == ~0u) {
      T all[padded] = {first, more...};
      T sum = sum_in_full_warp(all);
      uint lane = wave_lane_index();
      if (lane % (32 / padded) == 0 && sum != T(0)) atomic_add(address + lane / (32 / padded), sum);
      return;
    }
    warp_reduce(lanes, values, [](T a, T b) { return a + b; });
    if (wave_lane_index() != lowest_bit(lanes)) return;
  }
  add_each<Width>(address, values);
}

template <typename Stored, typename T>
OMBRE_INLINE void accumulate(Stored* address, T value) {
  accumulate_run<1>(address, value);
}
