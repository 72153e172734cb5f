#include "runtime/cpu/fiber.h"

#include <sys/mman.h>

#include <utility>

namespace ombre::runtime {
namespace {

constexpr size_t stack_bytes = 1 << 20;
constexpr size_t guard_bytes = 64 << 10;

/// `makecontext` cannot pass a pointer.
thread_local Fiber* resumed = nullptr;

}  // namespace

Fiber::Fiber() : stack_(stack_bytes) {
  mprotect(stack_.data(), guard_bytes, PROT_NONE);
  getcontext(&inside_);
}

void Fiber::start(std::function<void()> body) {
  body_ = std::move(body);
  is_finished_ = false;
  inside_.uc_stack.ss_sp = stack_.data();
  inside_.uc_stack.ss_size = stack_.size();
  inside_.uc_link = &outside_;
  makecontext(&inside_, enter, 0);
}

void Fiber::enter() {
  Fiber& fiber = *resumed;
  try {
    fiber.body_();
  } catch (...) {
    fiber.failure_ = std::current_exception();
  }
  fiber.is_finished_ = true;
}

bool Fiber::resume() {
  if (is_finished_) return false;
  resumed = this;
  swapcontext(&outside_, &inside_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return !is_finished_;
}

void Fiber::pause() { swapcontext(&inside_, &outside_); }

}  // namespace ombre::runtime
