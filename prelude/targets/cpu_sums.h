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

/// Sums that wait to be added all over the private sums of a buffer. They are added many at a time, in a short loop,
/// by when their memory has been fetched.
///
/// An entry has an offset for each lane, and a row of N scalars to add at each of `Distances` from there. Both count
/// sums, of which there are `Step` for each scalar's worth of bytes.
template <u32 BufferNumber, class T, int N, int Step, u64... Distances>
class SumQueue {
  struct Entry;

 public:
  static __attribute__((always_inline)) SumQueue& in(Context* context, u64 number) {
    static_assert(sizeof(SumQueue) <= queue_bytes);
    return *reinterpret_cast<SumQueue*>(context->queues + number * queue_bytes);
  }

  /// Appends entries in straight-line code, and keeps its place in a register meanwhile.
  class Writer {
   public:
    __attribute__((always_inline)) Writer(SumQueue& queue, const Buffer& buffer)
        : queue_(queue), open_(queue.end()), fetched_(buffer.has_narrow_sums ? buffer.sums : nullptr) {}

    __attribute__((always_inline)) void put(int member, Rows<T, N> rows) {
      void* to = open_->rows[member];
      if constexpr (sizeof(T) == 4 && N > 2) {
        store(to, transposed(rows.at[0], rows.at[1], rows.at[2], rows.at[N - 1]));
      } else if constexpr (sizeof(T) == 4 && N == 2) {
        store(to, Rows<f32, 2>{{zip<0>(rows.at[0], rows.at[1]), zip<2>(rows.at[0], rows.at[1])}});
      } else {
        write_strided<T, N, N>(static_cast<char*>(to), rows);
      }
    }

    /// Lone rows are fetched from here, so that the wait for them overlaps the kernel's arithmetic.
    __attribute__((always_inline)) void close(vu32 offset, Mask lanes, bool fetches) {
      vu32 marked = offset | ~lanes;
#define LANES_FROM(first) lane_at(first), lane_at(first + 1), lane_at(first + 2), lane_at(first + 3)
      store(open_->offsets, SHUFFLE(marked, marked, EACH_QUAD(LANES_FROM)));
      if (members == 1 && fetches && fetched_) {
        Offsets wanted(only(lanes, offset));
        UNROLLED EACH_LANE(lane) prefetch_lane(static_cast<f32*>(fetched_), wanted.at[lane]);
      }
      open_++;
    }

    /// Leaves room for `Count` entries. A call spills every vector, so the kernel does this where it has few.
    template <u64 Count>
    __attribute__((always_inline)) void finish(Context* context) {
      static_assert(Count <= capacity);
      queue_.used_bytes_ = reinterpret_cast<char*>(open_) - reinterpret_cast<char*>(queue_.entries_);
      if (UNLIKELY(queue_.used_bytes_ > (capacity - Count) * sizeof(Entry))) queue_.drain(context);
    }

   private:
    SumQueue& queue_;
    Entry* open_;
    void* fetched_;
  };

  __attribute__((always_inline)) Writer writer(Context* context) { return {*this, context->buffers[BufferNumber]}; }

  __attribute__((noinline)) void drain(Context* context) {
    const Buffer& buffer = context->buffers[BufferNumber];
    if constexpr (Step == 1 && sizeof(T) == 4) {
      if (buffer.has_narrow_sums) {
        take_sample(context, static_cast<f32*>(buffer.sums));
        return add_all(static_cast<f32*>(buffer.sums));
      }
    }
    add_all(static_cast<f64*>(buffer.sums));
  }

 private:
  static constexpr int members = sizeof...(Distances);
  static constexpr u64 distances[] = {Distances...};
  static constexpr int row_length = sizeof(T) == 4 && N == 3 ? 4 : N;
  static constexpr u32 no_lane = ~0u;

  struct Entry {
    alignas(vu32) u32 offsets[W];
    T rows[members][W][row_length];
  };

  /// The lanes are in the order in which a transposition leaves them.
  static constexpr int lane_at(int place) {
    if (sizeof(T) != 4 || N == 1) return place;
    return N == 2 ? place % (W / 2) / 2 * 4 + place / (W / 2) * 2 + place % 2 : place % (W / 4) * 4 + place / (W / 4);
  }

  __attribute__((always_inline)) Entry* end() {
    return reinterpret_cast<Entry*>(reinterpret_cast<char*>(entries_) + used_bytes_);
  }

  template <class S>
  static __attribute__((always_inline)) void add_lane(S* sums, const Entry& entry, u64 place) {
    constexpr int packed = Step == 1 ? N & 6 : 0;
    UNROLLED for (int member = 0; member < members; member++) {
      S* to = sums + distances[member];
      const T* row = entry.rows[member][place];
      if constexpr (packed != 0) {
        using Sums = Vector<S, packed>;
        store(to, load<Sums>(to) + __builtin_convertvector(load<Vector<T, packed>>(row), Sums));
      }
      UNROLLED for (int i = packed; i < N; i++) to[i * Step] += row[i];
    }
  }

  template <class S>
  static __attribute__((always_inline)) void prefetch_lane(S* sums, u64 offset) {
    (__builtin_prefetch(sums + offset + Distances, 1), ...);
  }

  /// Narrow sums are large. Still, lanes that add side by side find theirs in the cache.
  __attribute__((always_inline)) bool is_scattered_widely() const {
    constexpr u32 near = 1024;
    vu32 gaps = load<vu32>(entries_[0].offsets) - entries_[0].offsets[0];
    return __builtin_popcount(bits(gaps + near <= 2 * near)) <= W / 4;
  }

  /// With every address known first, no load has to wait to learn whether it meets an earlier store.
  template <class S>
  static __attribute__((always_inline)) void add_every_lane(S* sums, const Entry& entry) {
    u64 offsets[W];
    UNROLLED EACH_LANE(place) offsets[place] = entry.offsets[place];
    UNROLLED EACH_LANE(place) add_lane(sums + offsets[place], entry, place);
  }

  template <class S>
  __attribute__((always_inline)) void add_all(S* sums) {
    // About as many rows as the second-level cache can wait for.
    constexpr u64 lead = 96 / W / members + 1;
    bool fetches_ahead = sizeof(S) == 4 && members > 1 && is_scattered_widely();
    for (Entry *entry = entries_, *past = end(); entry != past; entry++) {
      u32 rest = bits(load<vu32>(entry->offsets) != no_lane);
      if (members == 1 && LIKELY(rest == (1u << W) - 1)) {
        add_every_lane(sums, *entry);
        continue;
      }
      for (const Entry* ahead = lesser(entry + lead, past - 1); rest; rest &= rest - 1) {
        u64 place = __builtin_ctz(rest);
        if (fetches_ahead) prefetch_lane(sums, ahead->offsets[place]);
        add_lane(sums + entry->offsets[place], *entry, place);
      }
    }
    used_bytes_ = 0;
  }

  /// A float that is added to very often loses digits. So one lane in 2,048, at random, has its sums set aside: the
  /// more a sum gets, the more often it starts again from zero.
  __attribute__((always_inline)) void take_sample(Context* context, f32* sums) {
    context->dice = context->dice * 1664525 + 1013904223;
    u32 lane = context->dice >> 21;
    u32 offset = lane / W * sizeof(Entry) < used_bytes_ ? entries_[lane / W].offsets[lane % W] : no_lane;
    for (int member = 0; offset != no_lane && member < members; member++) {
      context->set_aside(context, sums + offset + distances[member], N);
    }
  }

  /// What has been fetched for lone rows must stay in the first-level cache until they are added.
  static constexpr u64 most_entries = members == 1 ? 16 + 256 / W : queue_bytes;
  static constexpr u64 capacity =
      (queue_bytes - 64) / sizeof(Entry) < most_entries ? (queue_bytes - 64) / sizeof(Entry) : most_entries;

  Entry entries_[capacity];
  u64 used_bytes_;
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
