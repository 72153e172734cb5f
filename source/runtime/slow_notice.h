#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace ombre::runtime {

/// Tells someone who has waited long for one compile what it is doing: on standard error, once, while it runs.
class SlowNotice {
 public:
  /// `subject` follows the word "compiling".
  explicit SlowNotice(std::string subject) : subject_(std::move(subject)) {}

  /// Runs one stage of the compile, for which the caller is waiting. The waits of all stages add up.
  void during(std::string_view stage, const std::function<void()>& work);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string subject_;
  std::mutex mutex_;
  Clock::duration patience_ = std::chrono::seconds(2);
  bool has_spoken_ = false;
};

}  // namespace ombre::runtime
