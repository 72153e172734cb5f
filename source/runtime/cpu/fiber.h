#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "runtime/cpu/pages.h"

namespace ombre::runtime {

/// A function with a stack of its own, which can stop in the middle and go on later, on the same thread.
class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Forgets what it was doing, without unwinding.
  void start(std::function<void()> body);
  /// Runs the body until it pauses or ends, and passes on what it throws. Returns whether there is more to run.
  bool resume();
  /// For the body to call.
  void pause();

 private:
  class Switch;
  static void enter();

  Pages stack_;
  std::unique_ptr<Switch> switch_;
  std::function<void()> body_;
  std::exception_ptr failure_;
  bool is_finished_ = true;
};

}  // namespace ombre::runtime
