#pragma once

#include <atomic>
#include <cstdint>

namespace ombre::runtime {

/// Shares out the invocations of one run among workers, in multiples of a unit.
///
/// Ranges go to whoever asks first, and shrink as the work runs out, so that threads finish together. A fixed schedule
/// deals them out in turn instead, so that each worker adds the same numbers in the same order every time.
class Schedule {
 public:
  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  Schedule(uint64_t total, uint64_t unit, uint32_t workers, bool is_fixed)
      : total_(total), unit_(unit), workers_(workers), is_fixed_(is_fixed) {}

  /// Replaces a worker's last range, which is empty at first, with its next. Returns whether there is one.
  bool advance(uint32_t worker, Range& range);
  void cancel() { is_cancelled_ = true; }

 private:
  uint64_t share_of(uint64_t invocations) const;

  uint64_t total_;
  uint64_t unit_;
  uint32_t workers_;
  bool is_fixed_;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace ombre::runtime
