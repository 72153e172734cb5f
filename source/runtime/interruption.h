#pragma once

#include <atomic>
#include <chrono>
#include <exception>

namespace ombre::runtime {

/// Lets the host stop a long run, as for Ctrl-C. While this lives, a run that its thread starts calls `check` on that
/// thread about ten times a second. What `check` throws ends the run, and reaches the run's caller.
class InterruptionCheck {
 public:
  explicit InterruptionCheck(void (*check)());
  InterruptionCheck(const InterruptionCheck&) = delete;
  InterruptionCheck& operator=(const InterruptionCheck&) = delete;
  ~InterruptionCheck();

  /// Calls this thread's `check`, if it has one and that is due. It costs a look at the clock.
  static void poll();

 private:
  void (*check_)();
  InterruptionCheck* outer_;
  /// Unset until the first poll, so that a short run never calls `check`.
  std::chrono::steady_clock::time_point due_;
};

/// Carries an interruption from the thread that started a run to the others that work on it.
class SharedInterruption {
 public:
  /// `InterruptionCheck::poll`, keeping what it throws.
  void poll() noexcept;
  /// Polls, and throws a `RunError` if the run has been interrupted.
  void stop_if_interrupted();
  /// What the check threw, or null. Only for the thread that started the run.
  std::exception_ptr cause() const { return cause_; }

 private:
  std::atomic<bool> is_interrupted_ = false;
  std::exception_ptr cause_;
};

}  // namespace ombre::runtime
