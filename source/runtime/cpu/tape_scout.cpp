#include "runtime/cpu/tape_scout.h"

#include <chrono>
#include <utility>

namespace ombre::runtime {

bool TapeScout::allows(const Worker& worker, uint64_t bytes) {
  std::unique_lock lock(mutex_);
  if (bytes <= allowance_) return true;
  if (failure_) std::rethrow_exception(failure_);
  if (!scout_) scout_ = &worker;
  if (is(worker)) return true;
  news_.wait_for(lock, std::chrono::milliseconds(50));
  return false;
}

void TapeScout::settle(uint64_t bytes) {
  std::lock_guard lock(mutex_);
  allowance_ = 2 * bytes;
  scout_ = nullptr;
  news_.notify_all();
}

void TapeScout::fail(std::exception_ptr failure) {
  std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
  news_.notify_all();
}

}  // namespace ombre::runtime
