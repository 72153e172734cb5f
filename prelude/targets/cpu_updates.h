// `buffer[i] += x` and its kin, for CPU kernels. An atomic for each lane would make them several times slower where
// each invocation has its element to itself. So a packet locks the stripe of memory that it goes to, and then works on
// whole vectors.

namespace ombre::cpu {

/// Holds one stripe at a time, so it cannot deadlock. Nothing that throws or waits may happen while it lives.
class StripeLock {
 public:
  __attribute__((always_inline)) explicit StripeLock(Context* context) : context_(context), stripes_(context->stripes) {}

  __attribute__((always_inline)) void cover(const char* place) {
    if (!stripes_) return;
    Stripe* wanted = stripes_ + u64(place) / Stripe::bytes % Stripe::count;
    if (LIKELY(wanted == held_)) return;
    release();
    held_ = wanted;
    while (UNLIKELY(__atomic_exchange_n(&held_->is_held, true, __ATOMIC_ACQUIRE))) context_->wait_for(held_);
  }

  /// Returns false, and does nothing, if the bytes lie in two stripes.
  __attribute__((always_inline)) bool cover(const char* place, u64 bytes) {
    if (stripes_ && UNLIKELY(u64(place) % Stripe::bytes + bytes > Stripe::bytes)) return false;
    return cover(place), true;
  }

  /// It must be called at the end: a destructor would need the C++ library.
  __attribute__((always_inline)) void release() {
    if (held_) __atomic_store_n(&held_->is_held, false, __ATOMIC_RELEASE);
  }

 private:
  Context* context_;
  Stripe* stripes_;
  Stripe* held_ = nullptr;
};

/// Replaces each lane's row with `combine(old, term)`, one lane after another, and gives what the first scalar was.
/// `terms` is no reference, since g++ would give a temporary a handler, which needs the C++ library.
template <class T, class V, int N, class F>
INLINE Vector<T> update_in_turn(StripeLock& lock, char* base, vu32 offset, Mask lanes, Rows<V, N> terms,
                                F combine) {
  Vector<T> olds = {};
  for (u32 rest = bits(lanes); rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest);
    UNROLLED for (int i = N - 1; i >= 0; i--) {
      char* place = base + (u64(offset[lane]) + i) * sizeof(T);
      lock.cover(place);
      T old = load<T>(place);
      store<T>(place, combine(old, terms.at[i][lane]));
      if (i == 0) olds[lane] = old;
    }
  }
  return olds;
}

/// The same for offsets that are likely to step by `Stride` from lane to lane.
template <class T, u32 Stride, int N, class F>
INLINE Vector<T> update_in_step(StripeLock& lock, char* base, vu32 offset, Mask lanes, Rows<T, N> terms,
                                F combine) {
  char* first = base + u64(offset[0]) * sizeof(T);
  if (UNLIKELY(!is_strided<Stride>(offset, lanes) || !lock.cover(first, ((W - 1) * u64(Stride) + N) * sizeof(T)))) {
    return update_in_turn<T>(lock, base, offset, lanes, terms, combine);
  }
  Rows<T, N> olds = read_strided<T, N, Stride>(first), news;
  UNROLLED for (int i = 0; i < N; i++) news.at[i] = combine(olds.at[i], terms.at[i]);
  write_strided<T, N, Stride>(first, news);
  return olds.at[0];
}

/// For lanes that all go to one place, and have joined their terms.
template <class T, class V, class F>
INLINE void update_once(StripeLock& lock, char* place, V term, F combine) {
  lock.cover(place);
  store<T>(place, combine(load<T>(place), term));
}

/// A float that is added to very often loses digits. So one addition in 1,024, at random, looks at its sum, and has it
/// set aside if it has grown far beyond its terms. This returns the lane that is to look; most often there is none.
INLINE u32 roll_for_lane(Context* context) {
  context->dice = context->dice * 1664525 + 1013904223;
  return context->dice >> 22;
}

INLINE void set_aside_if_busy(Context* context, char* place, f32 term) {
  if (term != 0 && __builtin_fabsf(load<f32>(place)) > 64 * __builtin_fabsf(term)) {
    context->set_aside_shared(context, reinterpret_cast<f32*>(place));
  }
}

INLINE void set_aside_if_busy(Context* context, StripeLock& lock, char* place, f32 term) {
  lock.cover(place);
  set_aside_if_busy(context, place, term);
}

/// `lane` counts from this vector's first.
template <int N>
INLINE void sample_sums(Context* context, u32 lane, StripeLock& lock, char* base, vu32 offset, Mask lanes,
                        Rows<f32, N> terms) {
  if (lane >= W || !lanes[lane]) return;
  for (int i = 0; i < N; i++) set_aside_if_busy(context, lock, base + (u64(offset[lane]) + i) * 4, terms.at[i][lane]);
}

/// The same after a true atomic, which needs no lock.
INLINE void sample_atomic_sums(Context* context, char* base, vu32 offset, Mask lanes, vf32 terms) {
  u32 lane = roll_for_lane(context);
  if (UNLIKELY(lane < W) && lanes[lane]) set_aside_if_busy(context, base + u64(offset[lane]) * 4, terms[lane]);
}

/// Each lane's sum, with what this thread has set aside of it. `Takes` leaves zero.
template <bool Takes>
INLINE vf32 whole_sums(Context* context, char* base, vu32 offset, Mask lanes) {
  vf32 sums = {};
  for (u32 rest = bits(lanes); rest; rest &= rest - 1) {
    int lane = __builtin_ctz(rest);
    char* place = base + u64(offset[lane]) * 4;
    f32 stored = Takes ? update<f32, true>(place, LAMBDA(f32) { return 0.0f; }) : load<f32>(place);
    sums[lane] = stored + context->part_set_aside(context, reinterpret_cast<f32*>(place), Takes);
  }
  return sums;
}

}  // namespace ombre::cpu
