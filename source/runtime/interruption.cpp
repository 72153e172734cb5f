#include "runtime/interruption.h"

#include <utility>

#include "runtime/program.h"

namespace ombre::runtime {
namespace {

/// Python's check takes its global lock, for which it may wait 5 ms.
constexpr std::chrono::milliseconds time_between_checks(100);

thread_local InterruptionCheck* innermost_check = nullptr;

}  // namespace

InterruptionCheck::InterruptionCheck(void (*check)()) : check_(check), outer_(std::exchange(innermost_check, this)) {}

InterruptionCheck::~InterruptionCheck() { innermost_check = outer_; }

void InterruptionCheck::poll() {
  InterruptionCheck* self = innermost_check;
  if (!self) return;
  auto now = std::chrono::steady_clock::now();
  if (now < self->due_) return;
  bool is_first = std::exchange(self->due_, now + time_between_checks) == decltype(now)();
  if (!is_first) self->check_();
}

void SharedInterruption::poll() noexcept {
  if (is_interrupted_) return;
  try {
    InterruptionCheck::poll();
  } catch (...) {
    cause_ = std::current_exception();
    is_interrupted_ = true;
  }
}

void SharedInterruption::stop_if_interrupted() {
  poll();
  if (is_interrupted_) throw RunError("the run was interrupted");
}

}  // namespace ombre::runtime
