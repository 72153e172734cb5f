// Moves values between SIMD lanes and memory, for CPU kernels.
//
// The host's arrays keep the scalars of one element together, and a kernel keeps the lanes of one scalar together, so
// an access is a transposition. It is done on rows of up to four scalars with plain loads and shuffles, which beat
// gather instructions. An offset counts scalars of the type that is accessed.

namespace ombre::cpu {

/// N consecutive scalars for each lane.
template <class T, int N>
struct Rows {
  Vector<T> at[N];
};

template <class T>
INLINE T load(const void* from) {
  struct __attribute__((packed, may_alias)) Unaligned {
    T value;
  };
  return static_cast<const Unaligned*>(from)->value;
}

template <class T>
INLINE void store(void* to, T value) {
  struct __attribute__((packed, may_alias)) Unaligned {
    T value;
  };
  static_cast<Unaligned*>(to)->value = value;
}

template <class V>
INLINE void store_lanes(void* to, Mask lanes, V value) {
  store(to, select(lanes, value, load<V>(to)));
}

[[noreturn]] COLD void report_bad_index(Context* context, u32 site, Mask lanes, vu32 index, u32 length) {
  context->report_fault(context, site, index[__builtin_ctz(bits(lanes))], length);
  __builtin_trap();
}

[[noreturn]] COLD void report_fault(Context* context, u32 site, Mask lanes, vu32 first_word, vu32 second_word) {
  report_bad_index(context, site, lanes, first_word, second_word[__builtin_ctz(bits(lanes))]);
}

INLINE void check_lanes(Context* context, u32 site, Mask failed, vu32 first_word, vu32 second_word) {
  if (UNLIKELY(any(failed))) report_fault(context, site, failed, first_word, second_word);
}

INLINE void check_index(Context* context, u32 site, u32 index, u32 length) {
  if (UNLIKELY(index >= length)) {
    context->report_fault(context, site, index, length);
    __builtin_unreachable();
  }
}

INLINE void check_index(Context* context, u32 site, vu32 index, u32 length, Mask lanes) {
  Mask outside = lanes & (index >= length);
  if (UNLIKELY(any(outside))) report_bad_index(context, site, outside, index, length);
}

INLINE vu32 add_without_wrapping(vu32 index, u32 offset) { return lesser(index, splat(~offset)) + offset; }

/// Makes `index` part of a tape.
INLINE void extend(Context* context, Tape& tape, u32 index, u64 entry_bytes, u32 site) {
  if (UNLIKELY(index >= tape.capacity)) context->grow_tape(context, &tape, index, entry_bytes, site);
  tape.length = greater(tape.length, index + 1);
}

/// For each trip of a loop that holds other long loops.
INLINE void check_in_now_and_then(Context* context) {
  if (UNLIKELY(--context->patience == 0)) context->check_in(context);
}

COLD void check_in(Context* context) { context->check_in(context); }

/// For each trip of an innermost loop, where a counter in memory would cost too much.
INLINE void check_in_now_and_then(Context* context, i32 index) {
  if (UNLIKELY((~index & 1023) == 0)) check_in(context);
}

/// `Count` floats for each of a run of a loop's trips, which the lanes work out together.
template <int Count, int Parts>
struct TripBatch {
  static constexpr i32 size = Parts * W;
  vf32 results[Count][Parts];
  i32 first = -1;

  /// Whether the results must be renewed for this trip.
  __attribute__((always_inline)) bool moves_to(i32 trip) {
    if (LIKELY((trip & -size) == first)) return false;
    first = trip & -size;
    return true;
  }
  __attribute__((always_inline)) vi32 trips(i32 part) const { return first + part * W + vi32(lane_numbers); }
  __attribute__((always_inline)) f32 at(int number, u32 trip) const {
    return reinterpret_cast<const f32*>(results[number])[trip % size];
  }
};

template <int N>
INLINE void print(Context* context, u32 site, u64 invocation, const Printed (&values)[N]) {
  context->print(context, site, invocation, values);
}

// Shuffles that treat each four lanes alike, and take their first two results from `a` and the others from `b`.
#define PICK_IN_QUAD(first) first + A0, first + A1, W + first + B0, W + first + B1
template <int A0, int A1, int B0, int B1>
INLINE vf32 pick(vf32 a, vf32 b) {
  return pinned(SHUFFLE(a, b, EACH_QUAD(PICK_IN_QUAD)));
}

#define ZIP_IN_QUAD(first) first + From, W + first + From, first + From + 1, W + first + From + 1
template <int From>
INLINE vf32 zip(vf32 a, vf32 b) {
  return pinned(SHUFFLE(a, b, EACH_QUAD(ZIP_IN_QUAD)));
}

using Quad = Vector<f32, 4>;
using Octet = Vector<f32, 8>;

#if defined(__clang__) || __GNUC__ >= 12
INLINE Octet join(Quad a, Quad b) { return __builtin_shufflevector(a, b, COUNT_FROM(0), COUNT_FROM(4)); }
#else
INLINE Octet join(Quad a, Quad b) { return Octet{a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]}; }
#endif

/// A vector whose four lanes from `first` on are `quad(first)`.
template <class F>
INLINE vf32 from_quads(F quad) {
#if OMBRE_WIDTH == 4
  return quad(0);
#elif OMBRE_WIDTH == 8
  return pinned(join(quad(0), quad(4)));
#else
  Octet a = join(quad(0), quad(4)), b = join(quad(8), quad(12));
  return vf32{a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7]};
#endif
}

INLINE Quad quad_at(vf32 value, int first) {
  return Quad{value[first], value[first + 1], value[first + 2], value[first + 3]};
}

INLINE Rows<f32, 4> transposed(vf32 a, vf32 b, vf32 c, vf32 d) {
  vf32 ab_low = zip<0>(a, b), ab_high = zip<2>(a, b), cd_low = zip<0>(c, d), cd_high = zip<2>(c, d);
  return {{pick<0, 1, 0, 1>(ab_low, cd_low), pick<2, 3, 2, 3>(ab_low, cd_low), pick<0, 1, 0, 1>(ab_high, cd_high),
           pick<2, 3, 2, 3>(ab_high, cd_high)}};
}

#define LAMBDA(...) [&](__VA_ARGS__) __attribute__((always_inline))

/// Reads the row at `place(lane)` for each lane.
template <class T, int N, class F>
INLINE Rows<T, N> read_rows(F place) {
  Rows<T, N> rows;
  if constexpr (sizeof(T) == 4 && N == 4) {
    auto across = LAMBDA(int lane) {
      return from_quads(LAMBDA(int first) { return load<Quad>(place(first + lane)); });
    };
    return bitcast<Rows<T, N>>(transposed(across(0), across(1), across(2), across(3)));
  } else if constexpr (sizeof(T) == 4 && N >= 2) {
    auto pairs = LAMBDA(int lane) {
      return from_quads(LAMBDA(int first) {
        return Quad(Vector<f64, 2>{load<f64>(place(first + lane)), load<f64>(place(first + lane + 1))});
      });
    };
    vf32 low = pairs(0), high = pairs(2);
    rows.at[0] = Vector<T>(pick<0, 2, 0, 2>(low, high));
    rows.at[1] = Vector<T>(pick<1, 3, 1, 3>(low, high));
  }
  UNROLLED for (int i = sizeof(T) == 4 && N >= 2 ? 2 : 0; i < N; i++) {
#define LOAD_FOUR(first) at(first), at(first + 1), at(first + 2), at(first + 3)
    auto at = LAMBDA(int lane) { return load<T>(place(lane) + i * sizeof(T)); };
    rows.at[i] = Vector<T>{EACH_QUAD(LOAD_FOUR)};
  }
  return rows;
}

/// A vector's lanes in memory, from where integer registers get them fastest.
struct Offsets {
  __attribute__((always_inline)) Offsets(vu32 offsets) {
    store(at, offsets);
    asm("" : "+m"(at));
  }
  alignas(vu32) u32 at[W];
};

/// An address for each lane. An offset counts `Granule` bytes.
template <u64 Granule>
struct Places {
  __attribute__((always_inline)) Places(const char* base, vu32 offset) {
    Offsets offsets(offset);
    UNROLLED EACH_LANE(lane) {
      bytes[lane] = offsets.at[lane] * Granule;
      at[lane] = base + bytes[lane];
    }
  }

  /// Asks for the same places in a buffer's narrow sums. Wide ones are in the cache anyway.
  __attribute__((always_inline)) void prefetch_in(void* sums) const {
    UNROLLED EACH_LANE(lane) __builtin_prefetch(static_cast<char*>(sums) + bytes[lane], 1);
  }

  u64 bytes[W];
  const char* at[W];
};

/// Reads the row that lies `bytes` past each place. All must be in range.
template <class T, int N, u64 Granule>
INLINE Rows<T, N> gather(const Places<Granule>& places, u64 bytes) {
  return read_rows<T, N>(LAMBDA(int lane) { return places.at[lane] + bytes; });
}

/// A smaller buffer is in the second-level cache already, with a few others.
constexpr u64 least_prefetched_bytes = 128 << 10;

/// The last indices that a loop has gathered with, from which it guesses those to come.
struct Trail {
  static constexpr u32 trips_ahead = 8;
  vu32 indices[trips_ahead] = {};

  /// Asks for two opposite corners of each lane's cell. The lanes beside it ask for most of the others.
  template <u64 ElementBytes, u64 Span>
  __attribute__((always_inline)) void prefetch(const char* base, u32 length, vu32 index, u32 trip) {
    if (length * ElementBytes < least_prefetched_bytes) return;
    Offsets guesses(index + index - indices[trip % trips_ahead]);
    indices[trip % trips_ahead] = index;
    UNROLLED EACH_LANE(lane) {
      __builtin_prefetch(base + guesses.at[lane] * ElementBytes);
      __builtin_prefetch(base + guesses.at[lane] * ElementBytes + Span);
    }
  }
};

/// A prefetch never faults, so an index may be anything.
template <u64 ElementBytes>
INLINE void prefetch_elements(const char* base, u32 length, const void* indices) {
  if (length * ElementBytes < least_prefetched_bytes) return;
  UNROLLED EACH_LANE(lane) __builtin_prefetch(base + static_cast<const u32*>(indices)[lane] * ElementBytes);
}

/// A later lane overwrites an earlier one.
template <class T, int N>
static __attribute__((noinline)) void scatter(char* base, vu32 offset, Mask lanes, const Rows<T, N>& rows) {
  for (u32 rest = bits(lanes); rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest);
    UNROLLED for (int i = 0; i < N; i++) store<T>(base + (u64(offset[lane]) + i) * sizeof(T), rows.at[i][lane]);
  }
}

/// Reads rows that are `Stride` scalars apart.
template <class T, int N, u32 Stride>
INLINE Rows<T, N> read_strided(const char* first) {
  auto quads = LAMBDA(int number) {
    return from_quads(LAMBDA(int lane) { return load<Quad>(first + (lane * N + number * 4) * 4); });
  };
  if constexpr (Stride == 1 && N == 1) {
    return {{load<Vector<T>>(first)}};
  } else if constexpr (sizeof(T) == 4 && Stride == 2 && N == 2) {
    vf32 a = quads(0), b = quads(1);
    return {{Vector<T>(pick<0, 2, 0, 2>(a, b)), Vector<T>(pick<1, 3, 1, 3>(a, b))}};
  } else if constexpr (sizeof(T) == 4 && Stride == 3 && N == 3) {
    vf32 a = quads(0), b = quads(1), c = quads(2);
    vf32 xy = pick<2, 3, 1, 2>(b, c), yz = pick<1, 2, 0, 1>(a, b);
    return {
        {Vector<T>(pick<0, 3, 0, 2>(a, xy)), Vector<T>(pick<0, 2, 1, 3>(yz, xy)), Vector<T>(pick<1, 3, 0, 3>(yz, c))}};
  } else {
    return read_rows<T, N>(LAMBDA(int lane) { return first + u64(lane) * Stride * sizeof(T); });
  }
}

template <class T, int N, u32 Stride>
INLINE void write_strided(char* first, const Rows<T, N>& rows) {
  auto put = LAMBDA(u64 offset, vf32 quads) {
    UNROLLED for (int lane = 0; lane < W; lane += 4)
        store(first + (u64(lane) * Stride + offset) * 4, quad_at(quads, lane));
  };
  if constexpr (Stride == 1 && N == 1) {
    store(first, rows.at[0]);
  } else if constexpr (sizeof(T) == 4 && Stride == 2 && N == 2) {
    put(0, zip<0>(vf32(rows.at[0]), vf32(rows.at[1])));
    put(4, zip<2>(vf32(rows.at[0]), vf32(rows.at[1])));
  } else if constexpr (sizeof(T) == 4 && Stride == 3 && N == 3) {
    vf32 x = vf32(rows.at[0]), y = vf32(rows.at[1]), z = vf32(rows.at[2]);
    vf32 xy = pick<0, 2, 0, 2>(x, y), yz = pick<1, 3, 1, 3>(y, z), zx = pick<0, 2, 1, 3>(z, x);
    put(0, pick<0, 2, 0, 2>(xy, zx));
    put(4, pick<0, 2, 1, 3>(yz, xy));
    put(8, pick<1, 3, 1, 3>(zx, yz));
  } else if constexpr (sizeof(T) == 4 && N == 4) {
    Rows<f32, 4> lanes = transposed(vf32(rows.at[0]), vf32(rows.at[1]), vf32(rows.at[2]), vf32(rows.at[3]));
    UNROLLED for (u64 lane = 0; lane < 4; lane++) put(lane * Stride, lanes.at[lane]);
  } else {
    UNROLLED EACH_LANE(lane) {
      UNROLLED for (int i = 0; i < N; i++) store<T>(first + (u64(lane) * Stride + i) * sizeof(T), rows.at[i][lane]);
    }
  }
}

template <u32 Stride>
INLINE bool is_strided(vu32 offset, Mask lanes) {
  return all(lanes & (offset == offset[0] + lane_numbers * Stride));
}

template <class T, int N>
COLD void gather_slowly(Rows<T, N>& rows, const char* base, vu32 offset, Mask lanes) {
  rows = {};
  for (u32 rest = bits(lanes); rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest);
    for (int i = 0; i < N; i++) rows.at[i][lane] = load<T>(base + (u64(offset[lane]) + i) * sizeof(T));
  }
}

// The next four are for offsets that are likely to step by `Stride` from lane to lane. Lanes that are off read zero.

template <class T, int N, u32 Stride>
INLINE Rows<T, N> read_in_step(const char* base, vu32 offset, Mask lanes) {
  if (UNLIKELY(!is_strided<Stride>(offset, lanes))) {
    Rows<T, N> rows;
    gather_slowly(rows, base, offset, lanes);
    return rows;
  }
  return read_strided<T, N, Stride>(base + offset[0] * sizeof(T));
}

/// Copies the `count` rows that there are, and pads them with zeros.
COLD const char* pad_rows(char* padded, const char* first, i64 count, u64 row_bytes) {
  __builtin_memset(padded, 0, W * row_bytes);
  if (count > 0) __builtin_memcpy(padded, first, count * row_bytes);
  return padded;
}

/// Reads a whole element for each lane, from an array that has `count` more of them.
template <class T, int N>
INLINE Rows<T, N> read_elements(const char* first, i64 count) {
  char padded[sizeof(Rows<T, N>)];
  return read_strided<T, N, N>(LIKELY(count >= W) ? first : pad_rows(padded, first, count, N * sizeof(T)));
}

template <class T, int N, u32 Stride>
INLINE void write_in_step(char* base, vu32 offset, Mask lanes, Rows<T, N> rows) {
  if (UNLIKELY(!is_strided<Stride>(offset, lanes))) return scatter(base, offset, lanes, Rows<T, N>(rows));
  write_strided<T, N, Stride>(base + offset[0] * sizeof(T), rows);
}

/// Asks for a slice of the rows of the packet after this one. The processor does not foresee a walk down columns.
template <u32 Stride, int Parts, bool ForWriting>
INLINE void prefetch_next_packet(const char* first, u64 column) {
  UNROLLED for (int line = 0; line < W / 4; line++) {
    __builtin_prefetch(first + (u64(Parts) * Stride + column) * W * 4 + line * 64, ForWriting, 2);
  }
}

/// Copies `Count` 32-bit scalars for each lane into a local array, which has `Parts` vectors for each scalar.
/// Lanes that are in `written` but not in `lanes` get zeros.
template <u32 Count, u32 Stride, int Parts>
static __attribute__((noinline)) void copy_in(char* local, const char* base, vu32 offset, Mask lanes, Mask written) {
  Rows<f32, Parts>* to = reinterpret_cast<Rows<f32, Parts>*>(local);
  u64 i = 0;
  if (is_strided<Stride>(offset, lanes)) {
    const char* first = base + offset[0] * sizeof(f32);
    for (; i + 4 <= Count; i += 4) {
      if (Count == Stride) prefetch_next_packet<Stride, Parts, false>(first, i);
      Rows<f32, 4> rows = read_strided<f32, 4, Stride>(first + i * 4);
      UNROLLED for (int j = 0; j < 4; j++) to[i + j].at[0] = rows.at[j];
    }
    for (; i < Count; i++) to[i].at[0] = read_strided<f32, 1, Stride>(first + i * 4).at[0];
  }
  for (; i < Count; i++) {
    Rows<f32, 1> row;
    gather_slowly(row, base + i * 4, offset, lanes);
    store_lanes(&to[i], written, row.at[0]);
  }
}

#if OMBRE_AVX && defined(__clang__)
#define STREAM(to, value) __builtin_nontemporal_store(value, to)
#elif OMBRE_AVX
#define STREAM(to, value) __builtin_ia32_movntps256(reinterpret_cast<f32*>(to), value)
#endif

/// Makes what `copy_out` wrote past the cache visible to other threads.
INLINE void finish_streaming() {
#ifdef STREAM
  __builtin_ia32_sfence();
#endif
}

/// The other way, into an array of `length` elements. A large one is written past the cache, which saves reading it.
template <u32 Count, u32 Stride, int Parts>
static __attribute__((noinline)) void copy_out(const char* local, char* base, vu32 offset, Mask lanes, u64 length) {
  const Rows<f32, Parts>* from = reinterpret_cast<const Rows<f32, Parts>*>(local);
  if (!is_strided<Stride>(offset, lanes)) {
    for (u64 i = 0; i < Count; i++) scatter<f32, 1>(base + i * 4, offset, lanes, {{from[i].at[0]}});
    return;
  }
  char* target = base + offset[0] * sizeof(f32);
  char* first = target;
#ifdef STREAM
  constexpr bool may_stream = Count == Stride && Count <= 1024;
  vf32 staged[may_stream ? Count : 1];
  if (may_stream && length * Count * sizeof(f32) >= (4 << 20) && u64(target) % sizeof(vf32) == 0) {
    first = reinterpret_cast<char*>(staged);
  }
#endif
  u64 i = 0;
  for (; i + 4 <= Count; i += 4) {
    if (Count == Stride && first == target) prefetch_next_packet<Stride, Parts, true>(first, i);
    write_strided<f32, 4, Stride>(first + i * 4,
                                  {{from[i].at[0], from[i + 1].at[0], from[i + 2].at[0], from[i + 3].at[0]}});
  }
  for (; i < Count; i++) write_strided<f32, 1, Stride>(first + i * 4, {{from[i].at[0]}});
#ifdef STREAM
  for (i = 0; first != target && i < Count; i++) STREAM(reinterpret_cast<vf32*>(target) + i, staged[i]);
#endif
}

/// Replaces a scalar with `next(old)`, and returns the old value.
template <class T, bool IsAtomic, class F>
INLINE T update(char* place, F next) {
  T* target = reinterpret_cast<T*>(place);
  T old, fresh;
  if constexpr (IsAtomic) {
    __atomic_load(target, &old, __ATOMIC_RELAXED);
    do {
      fresh = next(old);
    } while (!__atomic_compare_exchange(target, &old, &fresh, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
  } else {
    old = *target;
    *target = next(old);
  }
  return old;
}

/// The same with `next(old, lane)`, for each lane in turn.
template <class T, bool IsAtomic, class F>
INLINE Vector<T> update_lanes(char* base, vu32 offset, Mask lanes, F next) {
  Vector<T> result = {};
  for (u32 rest = bits(lanes); rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest);
    result[lane] = update<T, IsAtomic>(
        base + offset[lane] * sizeof(T), LAMBDA(T old) { return next(old, lane); });
  }
  return result;
}

/// Where the invocations of a packet lie in the grid.
struct GridPlace {
  vu32 group[3], thread[3];
};

/// Numbers the invocations group by group, with x varying fastest.
template <u32 X, u32 Y, u32 Z>
INLINE GridPlace place_in_grid(const u32* groups, u64 first) {
  constexpr u32 size = X * Y * Z;
  u64 first_group = first / size, row = first_group / groups[0];
  vu32 number = u32(first % size) + lane_numbers;
  vu32 x = u32(first_group % groups[0]) + number / size;
  vu32 y = splat(u32(row % groups[1])), z = splat(u32(row / groups[1]));
  if (size % W != 0 && any(x >= groups[0])) {
    y += div(x, splat(groups[0]));
    x = rem(x, splat(groups[0]));
    z += div(y, splat(groups[1]));
    y = rem(y, splat(groups[1]));
  }
  number %= size;
  return {{x, y, z}, {number % X, number / X % Y, number / (X * Y)}};
}

}  // namespace ombre::cpu
