// Sums of gradients, for CPU kernels. Each thread adds to sums of its own, and they are merged at the end.

namespace ombre::cpu {

INLINE void add_to(void* sum, vf32 value) { store(sum, load<vf32>(sum) + value); }

/// Adds the total of each vector's lanes to sums that are `Step` apart.
template <int Step, class V>
INLINE void add_totals(f64* sums, V only_one) {
  *sums += total(only_one);
}

template <int Step, class V, class... Rest>
INLINE void add_totals(f64* sums, V first, V second, Rest... rest) {
  if constexpr (Step == 1 && sizeof(V) == sizeof(vf32)) {
    vf32 pairs = zip<0>(first, second) + zip<2>(first, second);
    Quad both = quad_at(pairs, 0);
    UNROLLED for (int lane = 4; lane < W; lane += 4) both += quad_at(pairs, lane);
    both += SHUFFLE(both, both, 2, 3, 2, 3);
    store(sums, load<Vector<f64, 2>>(sums) + Vector<f64, 2>{both[0], both[1]});
  } else {
    sums[0] += total(first);
    sums[Step] += total(second);
  }
  if constexpr (sizeof...(rest) != 0) add_totals<Step>(sums + 2 * Step, rest...);
}

/// Rows of N scalars that wait to be added all over the private sums of a buffer. `Step` is the number of sums for each
/// scalar's worth of bytes. They are added many at a time, in a loop that is short and can fetch memory ahead.
template <u32 BufferNumber, class T, int N, int Step>
class SumQueue {
 public:
  static __attribute__((always_inline)) SumQueue& in(Context* context, u64 number) {
    static_assert(sizeof(SumQueue) <= queue_bytes);
    return *reinterpret_cast<SumQueue*>(context->queues + number * queue_bytes);
  }

  /// An offset counts sums, and the buffer has `length` elements.
  __attribute__((always_inline)) void add(Context* context, u32 length, vu32 offset, Mask lanes, Rows<T, N> rows) {
    // Lanes that are off add zero, if they can each in its own place, so that none waits for another.
    vu32 spare = lane_numbers * (length >= W * N * Step ? N * Step : 0);
    u64 at = count_;
    store(offsets_ + at, select(lanes, offset, spare));
    UNROLLED for (int i = 0; i < N; i++) rows.at[i] = only(lanes, rows.at[i]);
    write_strided<T, N, N>(reinterpret_cast<char*>(rows_ + at), rows);
    count_ = at + W;
    if (UNLIKELY(at + W == capacity)) drain(context);
  }

  __attribute__((noinline)) void drain(Context* context) {
    const Buffer& buffer = context->buffers[BufferNumber];
    if (count_ == 0) return;
    if constexpr (Step == 1 && sizeof(T) == 4) {
      if (buffer.has_narrow_sums) return drain_narrow(context, static_cast<f32*>(buffer.sums));
    }
    add_all<false>(static_cast<f64*>(buffer.sums));
  }

 private:
  static constexpr u32 capacity = 256;
  /// About as many cache misses as a processor can wait for at once.
  static constexpr u32 lead = 32;

  template <class S>
  __attribute__((always_inline)) void add_row(S* sums, const T* row) {
    constexpr int packed = Step == 1 ? N & 6 : 0;
    if constexpr (packed != 0) {
      using Sums = Vector<S, packed>;
      store(sums, load<Sums>(sums) + __builtin_convertvector(load<Vector<T, packed>>(row), Sums));
    }
    UNROLLED for (int i = packed; i < N; i++) sums[i * Step] += row[i];
  }

  template <bool FetchesAhead, class S>
  __attribute__((always_inline)) void add_all(S* sums) {
    for (u64 i = 0; FetchesAhead && i < lead; i++) __builtin_prefetch(sums + offsets_[i], 1);
    for (u64 first = 0, count = count_; first < count; first += 4) {
      UNROLLED for (u64 i = 0; i < 4; i++) {
        if (FetchesAhead) __builtin_prefetch(sums + offsets_[first + i + lead], 1);
        add_row(sums + offsets_[first + i], rows_[first + i]);
      }
    }
    count_ = 0;
  }

  /// A float that is added to very often loses digits. So one row in 2,048, at random, has its sums set aside: the more
  /// a sum gets, the more often it starts again from zero.
  __attribute__((always_inline)) void drain_narrow(Context* context, f32* sums) {
    context->dice = context->dice * 1664525 + 1013904223;
    if (u32 row = context->dice >> 21; row < count_) context->set_aside(context, sums + offsets_[row], N);
    // Lanes that add side by side find their sums in the cache.
    constexpr u32 line = 64 / sizeof(f32);
    vu32 gaps = load<vu32>(offsets_ + 1) - load<vu32>(offsets_);
    any(gaps + line <= 2 * line) ? add_all<false>(sums) : add_all<true>(sums);
  }

  alignas(vu32) u32 offsets_[capacity + lead];
  T rows_[capacity][N];
  u64 count_;
};

/// Moves `count` lane sums into a buffer's private sums, and clears them. Those past the buffer's end are zero already.
static __attribute__((noinline, unused)) void flush(char* lane_sums, u64 count, const Buffer& buffer, u64 per_element) {
  vf32* from = reinterpret_cast<vf32*>(lane_sums);
  for (u64 i = 0, end = lesser(count, buffer.length * per_element); i < end; i++) {
    static_cast<f64*>(buffer.sums)[i] += total(from[i]);
    from[i] = vf32{};
  }
}

/// Moves the threads' private sums, of type S, for N scalars of type T into the host's memory, and clears them.
/// `granule` is the number of the host's bytes for each sum. A u16 is a half.
template <class T, class S, int N>
INLINE void merge_at(const Buffer* const* threads, u32 thread_count, u32 buffer, u64 byte, u32 granule) {
  Vector<f64, N> sum = {};
  for (u32 thread = 0; thread < thread_count; thread++) {
    const Buffer& own = threads[thread][buffer];
    if (own.sums == own.data) continue;
    S* place = static_cast<S*>(own.sums) + byte / granule;
    sum += __builtin_convertvector(load<Vector<S, N>>(place), Vector<f64, N>);
    store(place, Vector<S, N>{});
  }
  char* target = threads[0][buffer].data + byte;
  if constexpr (sizeof(T) == 2) {
    store<u16>(target, pack_half(f32(unpack_half(u32(load<u16>(target))) + sum[0])));
  } else {
    sum += __builtin_convertvector(load<Vector<T, N>>(target), Vector<f64, N>);
    store(target, __builtin_convertvector(sum, Vector<T, N>));
  }
}

/// Merges a slice of the scalars that lie at `first`, `first + Stride` and so on, up to the buffer's end.
template <class T, u64 Stride, u32 Granule>
static __attribute__((noinline)) void merge(const Buffer* const* threads, u32 thread_count, u32 buffer, u64 first,
                                            u64 element_bytes, u32 slice, u32 slices) {
  u64 count = (threads[0][buffer].length * element_bytes + Stride - 1 - first) / Stride;
  u64 i = count * slice / slices, last = count * (slice + 1) / slices;
  auto merge_from = LAMBDA(auto sum) {
    using S = decltype(sum);
    if constexpr (Stride == 4 && Granule == 4) {
      for (; i + 4 <= last; i += 4) merge_at<T, S, 4>(threads, thread_count, buffer, first + i * Stride, Granule);
    }
    for (; i < last; i++) merge_at<T, S, 1>(threads, thread_count, buffer, first + i * Stride, Granule);
  };
  if (!threads[0][buffer].has_narrow_sums) return merge_from(f64());
  if (thread_count > 1) merge_from(f32());
}

}  // namespace ombre::cpu
