#include "runtime/interpreter/group.h"

#include <fmt/core.h>

#include "runtime/interpreter/waves.h"

namespace ombre::runtime::interpreter {

void for_each_index(Index3 size, llvm::function_ref<void(Index3)> visit) {
  for (uint32_t z = 0; z < size[2]; ++z) {
    for (uint32_t y = 0; y < size[1]; ++y) {
      for (uint32_t x = 0; x < size[0]; ++x) visit({x, y, z});
    }
  }
}

void GroupRunner::run() {
  dispatch_.group_storage = dispatch_.code.group_storage;
  dispatch_.phase = 0;
  dispatch_.tick();
  for_each_index(dispatch_.group_size, [&](Index3 id) {
    if (waiting_.size() == pool_.size()) pool_.emplace_back(dispatch_);
    Invocation& invocation = pool_[waiting_.size()];
    invocation.start(id);
    invocation.resume();
    if (invocation.waiting_at()) waiting_.push_back(&invocation);
  });
  while (!waiting_.empty()) {
    for (ir::ArrayRef<Invocation*> rest = waiting_; !rest.empty();) {
      auto wave = rest.take_while([&](const Invocation* each) { return each->wave_index() == rest[0]->wave_index(); });
      run_wave_ops(wave);
      rest = rest.drop_front(wave.size());
    }
    std::erase_if(waiting_, [](const Invocation* each) { return !each->waiting_at(); });
    if (waiting_.empty()) break;
    check_barrier();
    ++dispatch_.phase;
    for (Invocation* each : waiting_) each->resume();
  }
}

/// The lanes that are furthest behind go first, since they may yet join the others.
void GroupRunner::run_wave_ops(ir::ArrayRef<Invocation*> wave) {
  for (;;) {
    std::vector<Invocation*> active;
    Progress least;
    for (Invocation* lane : wave) {
      if (!lane->waiting_at() || lane->waiting_at()->action != Action::WaveOp) continue;
      Progress progress = lane->progress();
      if (active.empty() || progress < least) {
        active.clear();
        least = progress;
      }
      if (progress == least) active.push_back(lane);
    }
    if (active.empty()) return;
    run_wave_op(active);
    for (Invocation* lane : active) lane->resume();
  }
}

void GroupRunner::check_barrier() const {
  const Invocation& first = *waiting_.front();
  auto place = [](const Invocation& each) { return each.in_user_code(*each.waiting_at()).location.to_string(); };
  auto report = [&](uint32_t other, const std::string& how) {
    throw RunError(
        fmt::format("{}: not every thread of group {} reaches this barrier: thread {} does, but thread {} {}",
                    place(first), dispatch_.group_index, first.thread(), other, how));
  };
  Progress progress = first.progress();
  auto [x, y, z] = dispatch_.group_size;
  for (uint32_t thread = 0; thread < x * y * z; ++thread) {
    if (thread == waiting_.size() || waiting_[thread]->thread() != thread) report(thread, "has ended");
    if (waiting_[thread]->progress() == progress) continue;
    bool is_same_line = place(*waiting_[thread]) == place(first);
    report(thread, is_same_line ? "comes to it in another call or trip" : "waits at " + place(*waiting_[thread]));
  }
}

}  // namespace ombre::runtime::interpreter
