#include "compiler/large_stack.h"

#include <pthread.h>

#include <exception>
#include <system_error>

namespace ombre {
namespace {

// Address space only: a page costs memory once it is touched. The smaller sizes are for hosts that limit address space.
constexpr size_t largest_stack = size_t{1} << 30;
constexpr size_t smallest_stack = size_t{16} << 20;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr failure;
};

void* run_job(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

int start_thread(pthread_t& thread, Job& job, size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  int error = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  return error;
}

}  // namespace

void run_on_large_stack(const std::function<void()>& work) {
  Job job{work, nullptr};
  pthread_t thread;
  for (size_t bytes = largest_stack; int error = start_thread(thread, job, bytes); bytes /= 4) {
    if (bytes <= smallest_stack) throw std::system_error(error, std::generic_category(), "cannot start a thread");
  }
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace ombre
