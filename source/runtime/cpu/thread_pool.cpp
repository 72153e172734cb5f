#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <sstream>
#include <thread>
#include <vector>

#include "runtime/cache/files.h"
#include "runtime/environment.h"

namespace ombre::runtime {
namespace {

constexpr uint64_t most_threads = 1024;

uint32_t available_processors() {
  uint64_t count = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  // A container may see every processor, yet be given the time of only a few.
  uint64_t quota = 0, period = 0;
  if (std::istringstream(read_file("/sys/fs/cgroup/cpu.max")) >> quota >> period && period != 0) {
    count = std::min(count, (quota + period - 1) / period);
  }
#endif
  return std::clamp<uint64_t>(count, 1, most_threads);
}

/// Waking from sleep takes about as long as this, and launches often come back to back.
void spin_until(llvm::function_ref<bool()> is_ready) {
  auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!is_ready() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

class ThreadPool {
 public:
  /// Never destroyed, as its threads outlive `main`. The child of a fork has none of them, and gets a new pool.
  static ThreadPool& shared() {
    static ThreadPool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
      return new ThreadPool;
    }();
    return *pool;
  }

  /// Calls `work` here, and on each helper that is free before that returns, up to `threads` in all.
  void run(uint32_t threads, llvm::function_ref<void()> work, llvm::function_ref<void()> while_waiting) {
    Job job{work, threads};
    std::unique_lock lock(mutex_);
    add_helpers(threads - 1);
    jobs_.push_back(&job);
    has_jobs_ = true;
    lock.unlock();
    job_added_.notify_all();

    work();

    lock.lock();
    withdraw(job);
    lock.unlock();
    spin_until([&] { return job.running == 0; });
    lock.lock();
    while (!helper_finished_.wait_for(lock, std::chrono::milliseconds(20), [&] { return job.running == 0; })) {
      lock.unlock();
      while_waiting();
      lock.lock();
    }
  }

 private:
  struct Job {
    llvm::function_ref<void()> work;
    uint32_t threads;
    uint32_t joined = 1;
    std::atomic<uint32_t> running = 0;
  };

  void add_helpers(uint32_t wanted) {
    try {
      for (; helpers_ < wanted; ++helpers_) std::thread([this] { help(); }).detach();
    } catch (const std::system_error&) {
      // The threads that there are will do the work.
    }
  }

  void withdraw(Job& job) {
    std::erase(jobs_, &job);
    has_jobs_ = !jobs_.empty();
  }

  [[noreturn]] void help() {
    for (;;) {
      spin_until([&] { return has_jobs_.load(); });
      std::unique_lock lock(mutex_);
      job_added_.wait(lock, [&] { return !jobs_.empty(); });
      Job& job = *jobs_.front();
      ++job.joined;
      ++job.running;
      if (job.joined == job.threads) withdraw(job);
      lock.unlock();

      job.work();

      lock.lock();
      --job.running;
      helper_finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable job_added_;
  std::condition_variable helper_finished_;
  std::vector<Job*> jobs_;
  std::atomic<bool> has_jobs_ = false;
  uint32_t helpers_ = 0;
};

}  // namespace

uint32_t thread_count() {
  static const uint32_t available = available_processors();
  return environment_number("OMBRE_THREADS", most_threads).value_or(available);
}

void for_each_task(uint32_t count, llvm::function_ref<void(uint32_t)> task, llvm::function_ref<void()> while_waiting) {
  std::atomic<uint32_t> next = 0;
  auto work = [&] {
    for (uint32_t number = 0; (number = next++) < count;) task(number);
  };
  uint32_t threads = std::min(count, thread_count());
  if (threads <= 1) return work();
  ThreadPool::shared().run(threads, work, while_waiting);
}

}  // namespace ombre::runtime
