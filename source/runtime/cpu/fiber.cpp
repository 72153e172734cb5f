#include "runtime/cpu/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <utility>

namespace ombre::runtime {
namespace {

constexpr size_t stack_bytes = 1 << 20;
constexpr size_t guard_bytes = 64 << 10;

/// How a new fiber finds itself.
thread_local Fiber* resumed = nullptr;

}  // namespace

#if defined(__x86_64__) && defined(__ELF__) && !defined(__SANITIZE_ADDRESS__)

/// Saves the registers that a callee must keep, and goes on with the stack in `*other`, leaving its own there.
extern "C" void ombre_exchange_stacks(void** other);
asm(R"(
  .pushsection .text
  .hidden ombre_exchange_stacks
  .globl ombre_exchange_stacks
  .type ombre_exchange_stacks, @function
ombre_exchange_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov (%rdi), %rax
  mov %rsp, (%rdi)
  mov %rax, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

/// `swapcontext` makes a system call each time, which took a quarter of the time of kernels with barriers.
class Fiber::Switch {
 public:
  void prepare(const Pages& stack, void (*entry)()) {
    constexpr int saved_registers = 6;
    // The slot above `entry` stands for its return address, which aligns the stack as a call would.
    void** top = reinterpret_cast<void**>(stack.data() + stack.size());
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    other_ = top - 2 - saved_registers;
  }
  void enter() { ombre_exchange_stacks(&other_); }
  void leave() { ombre_exchange_stacks(&other_); }

 private:
  void* other_ = nullptr;
};

#else

class Fiber::Switch {
 public:
  void prepare(const Pages& stack, void (*entry)()) {
    getcontext(&inside_);
    inside_.uc_stack.ss_sp = stack.data();
    inside_.uc_stack.ss_size = stack.size();
    makecontext(&inside_, entry, 0);
  }
  void enter() { swapcontext(&outside_, &inside_); }
  void leave() { swapcontext(&inside_, &outside_); }

 private:
  ucontext_t inside_{};
  ucontext_t outside_{};
};

#endif

Fiber::Fiber() : stack_(stack_bytes), switch_(std::make_unique<Switch>()) {
  mprotect(stack_.data(), guard_bytes, PROT_NONE);
}

Fiber::~Fiber() = default;

void Fiber::start(std::function<void()> body) {
  body_ = std::move(body);
  is_finished_ = false;
  switch_->prepare(stack_, enter);
}

void Fiber::enter() {
  Fiber& fiber = *resumed;
  try {
    fiber.body_();
  } catch (...) {
    fiber.failure_ = std::current_exception();
  }
  fiber.is_finished_ = true;
  fiber.pause();
}

bool Fiber::resume() {
  if (is_finished_) return false;
  resumed = this;
  switch_->enter();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return !is_finished_;
}

void Fiber::pause() { switch_->leave(); }

}  // namespace ombre::runtime
