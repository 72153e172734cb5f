#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>

namespace ombre::runtime {

class Worker;

/// Keeps the threads of a run from all filling their tapes to the limit at once, as an endless loop would have them do.
/// The first that needs much goes ahead alone. If its tapes stop growing, all may have as much, and some more.
class TapeScout {
 public:
  /// Whether `worker` may have `bytes` of tapes. If not, it has waited a moment, and should ask again.
  /// Throws what `fail` was given.
  bool allows(const Worker& worker, uint64_t bytes);
  bool is(const Worker& worker) const { return scout_ == &worker; }

  /// For the scout, once `bytes` have turned out to be enough.
  void settle(uint64_t bytes);
  /// For the scout, if it has failed, so that the others do not take as much only to fail too.
  void fail(std::exception_ptr failure);

 private:
  std::mutex mutex_;
  std::condition_variable news_;
  std::atomic<const Worker*> scout_ = nullptr;
  uint64_t allowance_ = uint64_t{16} << 20;
  std::exception_ptr failure_;
};

}  // namespace ombre::runtime
