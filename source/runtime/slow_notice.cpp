#include "runtime/slow_notice.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>

#include <condition_variable>
#include <cstdio>
#include <thread>
#include <utility>

namespace ombre::runtime {

void SlowNotice::during(std::string_view stage, const std::function<void()>& work) {
  Clock::time_point start = Clock::now();
  std::condition_variable finished;
  bool is_finished = false;
  std::thread watcher([&] {
    std::unique_lock lock(mutex_);
    if (finished.wait_until(lock, start + patience_, [&] { return is_finished; })) return;
    if (std::exchange(has_spoken_, true)) return;
    std::fputs(fmt::format("ombre: compiling {}: {}...\n", subject_, stage).c_str(), stderr);
  });
  auto stop_watching = llvm::make_scope_exit([&] {
    {
      std::lock_guard lock(mutex_);
      is_finished = true;
      patience_ -= Clock::now() - start;
    }
    finished.notify_one();
    watcher.join();
  });
  work();
}

}  // namespace ombre::runtime
