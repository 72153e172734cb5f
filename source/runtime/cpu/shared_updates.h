// The runtime's side of prelude/targets/cpu_updates.h.
#pragma once

#include <unordered_map>

#include "runtime/cpu/kernel_library.h"

namespace ombre::runtime {

/// Returns once `stripe` was seen to be free.
void wait_for_stripe(const cpu::Stripe* stripe) noexcept;

/// What one thread took from float sums that all threads add to. Unlike `SetAsideSums`, it touches a sum only
/// atomically and while the kernel holds its stripe, if it has one, or when all threads have ended.
class SharedSumParts {
 public:
  /// Keeps the value of `sum`, and clears it.
  void take(float* sum);
  /// What it has kept of `sum`.
  float part_of(float* sum, bool forgets);
  void give_back();

 private:
  std::unordered_map<float*, double> parts_;
};

}  // namespace ombre::runtime
