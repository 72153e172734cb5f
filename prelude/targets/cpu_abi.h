// What a CPU kernel and the runtime that starts it agree on. Both compile this text.
#ifndef OMBRE_CPU_ABI
#define OMBRE_CPU_ABI

namespace ombre::cpu {

using u32 = __UINT32_TYPE__;
using u64 = __UINT64_TYPE__;

/// One global that the host supplies.
struct Buffer {
  char* data;
  /// The number of elements; 1 if the contents have a fixed size.
  u32 length;
  /// Whether `sums` holds floats, which take half the cache, or else doubles.
  bool has_narrow_sums;
  /// Where this thread adds to the gradient in `data`. One thread's narrow sums may be `data` itself.
  void* sums;
};

/// An array that grows as a loop writes it.
struct Tape {
  char* data;
  u32 capacity;
  /// One past the last entry that any lane has written.
  u32 length;
};

/// One value of a `print`: a float as a double, anything else as 64 bits.
union Printed {
  double real;
  u64 bits;
};

/// The lock of every `count`th stretch of `bytes` bytes, for the threads of one run; see cpu_updates.h.
struct alignas(64) Stripe {
  static constexpr u64 bytes = 4096;
  static constexpr u64 count = 509;
  bool is_held;
};

/// Room for any `SumQueue`.
constexpr u64 queue_bytes = 12 << 10;

/// What one packet of invocations may use. All its memory is aligned for the widest vector.
struct Context {
  const Buffer* buffers;
  /// Static variables, and local arrays that are too large for the stack.
  char* frame;
  Tape* tapes;
  /// Gradient sums that keep one float for each lane. They are zero between runs.
  char* lane_sums;
  /// For additions that are put off until the next flush at the latest. It starts as zeros.
  char* queues;
  /// The groupshared variables.
  char* group;
  /// Null if the run has one thread.
  Stripe* stripes;
  u32 groups[3];
  /// Decides when to call `set_aside` and `set_aside_shared`.
  u32 dice;
  /// Counts down to the next call of `check_in`.
  u32 patience;
  /// Not zero once a build with plain products has stored a NaN in a buffer that it watches.
  u32 nan_lanes;

  /// These may throw, and the exception passes through the kernel.
  void (*report_fault)(Context*, u32 site, u32 first_word, u32 second_word);
  void (*grow_tape)(Context*, Tape* tape, u32 index, u64 entry_bytes, u32 site);
  void (*print)(Context*, u32 site, u64 invocation, const Printed* values);
  /// Moves up to four narrow sums into doubles until the run ends.
  void (*set_aside)(Context*, float* sums, u32 count);
  /// The same for one sum in the host's memory. If updates add to it, the kernel must hold its stripe.
  void (*set_aside_shared)(Context*, float* sum) noexcept;
  /// What this thread has set aside of that sum.
  float (*part_set_aside)(Context*, float* sum, bool forgets) noexcept;
  /// Returns once the stripe was seen to be free.
  void (*wait_for)(const Stripe*) noexcept;
  /// Returns once the group's other packets have come to a barrier too.
  void (*barrier)(Context*);
  /// Lets the host interrupt a long loop, and renews `patience`.
  void (*check_in)(Context*);
};

/// `ombre_run`: runs the invocations from `begin` up to `end`, in packets.
using RunFunction = void(Context* context, u64 begin, u64 end);
/// `ombre_flush`: moves the lane sums and the queues into the private sums.
using FlushFunction = void(Context* context);
/// `ombre_merge`: moves one of `slices` equal slices of the threads' private sums into the host's buffers.
using MergeFunction = void(const Buffer* const* threads, u32 thread_count, u32 slice, u32 slices);

}  // namespace ombre::cpu

#endif
