#include "runtime/cpu/schedule.h"

#include <algorithm>

namespace ombre::runtime {

uint64_t Schedule::share_of(uint64_t invocations) const {
  constexpr uint64_t shares_for_each_worker = 8;
  if (workers_ == 1) return invocations;
  return std::max<uint64_t>(invocations / (unit_ * workers_ * shares_for_each_worker), 1) * unit_;
}

bool Schedule::advance(uint32_t worker, Range& range) {
  if (is_cancelled_) return false;
  if (is_fixed_) {
    uint64_t share = share_of(total_);
    range.begin = range.end == 0 ? worker * share : range.begin + workers_ * share;
    range.end = std::min(range.begin + share, total_);
  } else {
    range.begin = next_;
    do {
      range.end = std::min(range.begin + share_of(total_ - range.begin), total_);
    } while (!next_.compare_exchange_weak(range.begin, range.end));
  }
  return range.begin < range.end;
}

}  // namespace ombre::runtime
