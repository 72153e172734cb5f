#include "runtime/cpu/shared_updates.h"

#include <new>
#include <thread>
#include <utility>

namespace ombre::runtime {

void wait_for_stripe(const cpu::Stripe* stripe) noexcept {
  // A stripe is held for well under a microsecond, unless its holder has lost its processor.
  constexpr int looks_before_yielding = 2000;
  for (int looks = 0; __atomic_load_n(&stripe->is_held, __ATOMIC_RELAXED); ++looks) {
    if (looks >= looks_before_yielding) std::this_thread::yield();
  }
}

void SharedSumParts::take(float* sum) {
  try {
    double& part = parts_[sum];
    float zero = 0;
    float taken = 0;
    __atomic_exchange(sum, &zero, &taken, __ATOMIC_RELAXED);
    part += taken;
  } catch (const std::bad_alloc&) {
    return;  // The caller may hold a stripe, which an exception would leave locked.
  }
}

float SharedSumParts::part_of(float* sum, bool forgets) {
  auto part = parts_.find(sum);
  if (part == parts_.end()) return 0;
  return static_cast<float>(forgets ? parts_.extract(part).mapped() : part->second);
}

void SharedSumParts::give_back() {
  for (auto [sum, value] : std::exchange(parts_, {})) *sum = static_cast<float>(*sum + value);
}

}  // namespace ombre::runtime
