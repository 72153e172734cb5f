#include "runtime/cpu/worker.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/cpu/fiber.h"
#include "runtime/cpu/rerun.h"
#include "runtime/faults.h"
#include "runtime/print.h"
#include "runtime/program.h"
#include "runtime/tape_limit.h"

namespace ombre::runtime {
namespace {

constexpr uint64_t most_invocations_between_flushes = 2048;
constexpr uint64_t smallest_tape_bytes = 16 << 10;
constexpr uint64_t most_tape_bytes_kept = 64 << 20;
constexpr uint32_t trips_between_check_ins = 128;
/// The tapes of an inner loop start again and again, so one look at them says little.
constexpr uint32_t most_idle_check_ins = 64;

}  // namespace

/// The context of one packet, with the runtime's side of its callbacks.
class Worker::Packet : public cpu::Context {
 public:
  Packet(Worker& worker, bool waits_for_others)
      : Context{},
        worker_(worker),
        frame_(worker.kernel_.frame_bytes),
        tapes_(worker.kernel_.tape_count),
        tape_pages_(tapes_.size()),
        fiber_(waits_for_others ? std::make_unique<Fiber>() : nullptr) {
    frame = frame_.data();
    tapes = tapes_.data();
    lane_sums = worker.lane_sums_.data();
    queues = worker.queues_.data();
    group = worker.group_.data();
    report_fault = [](Context* self, auto... rest) { static_cast<Packet*>(self)->fail(rest...); };
    grow_tape = [](Context* self, auto... rest) { static_cast<Packet*>(self)->grow(rest...); };
    print = [](Context* self, auto... rest) { static_cast<Packet*>(self)->record(rest...); };
    set_aside = [](Context* self, float* sums, uint32_t count) {
      for (float* sum = sums; sum != sums + count; ++sum) static_cast<Packet*>(self)->worker_.set_aside_.take(sum);
    };
    set_aside_shared = [](Context* self, float* sum) noexcept {
      static_cast<Packet*>(self)->worker_.shared_parts_.take(sum);
    };
    part_set_aside = [](Context* self, float* sum, bool forgets) noexcept {
      return static_cast<Packet*>(self)->worker_.shared_parts_.part_of(sum, forgets);
    };
    wait_for = wait_for_stripe;
    barrier = [](Context* self) {
      if (Fiber* fiber = static_cast<Packet*>(self)->fiber()) fiber->pause();
    };
    check_in = [](Context* self) {
      static_cast<Packet*>(self)->worker_.watch_tapes();
      static_cast<Packet*>(self)->let_host_interrupt();
    };
    patience = trips_between_check_ins;
  }

  Fiber* fiber() const { return fiber_.get(); }

  /// Runs its fiber up to the next barrier, and returns whether there is more to run.
  bool advance() {
    bool has_more = fiber_->resume();
    while (std::exchange(is_checking_in_, false)) {
      worker_.launch_->interruption->stop_if_interrupted();
      has_more = fiber_->resume();
    }
    return has_more;
  }

  uint64_t tape_entries() const {
    uint64_t entries = 0;
    for (const cpu::Tape& tape : tapes_) entries += tape.length;
    return entries;
  }

  void release_tapes() {
    std::fill(tapes_.begin(), tapes_.end(), cpu::Tape{});
    for (Pages& pages : tape_pages_) pages = {};
  }

 private:
  const cpu::Site& site(uint32_t number) const { return worker_.kernel_.sites[number]; }

  /// The host's check may run any code, so it gets the thread's own stack, and not a fiber's.
  void let_host_interrupt() {
    patience = trips_between_check_ins;
    if (!fiber_) return worker_.launch_->interruption->stop_if_interrupted();
    is_checking_in_ = true;
    fiber_->pause();
  }

  void fail(uint32_t number, uint32_t first_word, uint32_t second_word) const {
    throw_fault(site(number).text, site(number).fault, first_word, second_word);
  }

  void grow(cpu::Tape* tape, uint32_t index, uint64_t entry_bytes, uint32_t number) {
    Pages& pages = tape_pages_[tape - tapes];
    uint64_t others = worker_.tape_bytes_ - pages.size();
    uint64_t limit = worker_.launch_->tape_limit;
    uint64_t needed = (uint64_t{index} + 1) * entry_bytes;
    if (others + needed > limit) throw_past_tape_limit(site(number).text, index, limit);
    // Near the limit it takes only some of what is left, since the loop's other tapes will want theirs.
    uint64_t spare = std::min(std::max(needed, smallest_tape_bytes), (limit - others - needed) / tapes_.size());
    if (uint64_t total = others + needed + spare; total > worker_.proven_tape_bytes_) {
      while (!worker_.launch_->scout->allows(worker_, total)) let_host_interrupt();
    }
    worker_.most_tape_entries_ = 0;
    pages.grow(needed + spare);
    worker_.tape_bytes_ = others + pages.size();
    tape->data = pages.data();
    tape->capacity = std::min<uint64_t>(pages.size() / std::max<uint64_t>(entry_bytes, 1), INT32_MAX);
  }

  void record(uint32_t number, uint64_t invocation, const cpu::Printed* values) {
    std::vector<ir::Scalar> scalars;
    for (ScalarKind kind : site(number).printed) {
      cpu::Printed value = values[scalars.size()];
      scalars.push_back(is_float(kind) ? ir::make_real(kind, value.real)
                                       : ir::make_integer(kind, static_cast<int64_t>(value.bits)));
    }
    worker_.printed_.push_back({invocation, format_print(site(number).text, scalars)});
  }

  Worker& worker_;
  Pages frame_;
  std::vector<cpu::Tape> tapes_;
  std::vector<Pages> tape_pages_;
  std::unique_ptr<Fiber> fiber_;
  bool is_checking_in_ = false;
};

uint64_t private_sum_bytes(const cpu::Parameter& parameter, const cpu::Buffer& buffer) {
  if (!parameter.has_private_sums) return 0;
  return buffer.length * parameter.element_bytes / parameter.granule *
         (buffer.has_narrow_sums ? sizeof(float) : sizeof(double));
}

Worker::Worker(const cpu::Kernel& kernel)
    : kernel_(kernel),
      sums_(kernel.parameters.size()),
      lane_sums_(kernel.lane_sum_bytes),
      queues_(kernel.queue_count * cpu::queue_bytes),
      group_(kernel.group_bytes) {
  uint32_t count = kernel.has_barriers ? (kernel.group_size + kernel.lanes - 1) / kernel.lanes : 1;
  while (packets_.size() < count) packets_.push_back(std::make_unique<Packet>(*this, count > 1));
}

Worker::~Worker() = default;

void Worker::begin(const Launch& launch, bool is_first) {
  launch_ = &launch;
  buffers_ = launch.buffers;
  for (size_t index = 0; index < buffers_.size(); ++index) {
    cpu::Buffer& buffer = buffers_[index];
    bool is_in_place = is_first && buffer.has_narrow_sums;
    uint64_t bytes = is_in_place ? 0 : private_sum_bytes(kernel_.parameters[index], buffer);
    if (bytes > sums_[index].size()) sums_[index] = Pages(bytes);
    buffer.sums = is_in_place ? buffer.data : sums_[index].data();
  }
  for (const auto& packet : packets_) {
    packet->buffers = buffers_.data();
    packet->stripes = launch.stripes;
    packet->dice = 0;
    std::copy(launch.groups.begin(), launch.groups.end(), packet->groups);
  }
}

void Worker::run(uint64_t begin, uint64_t end) {
  uint64_t packets = std::bit_floor(cpu::most_terms_in_a_lane_sum / kernel_.lane_sum_repeats);
  uint64_t invocations_between_flushes = std::min(most_invocations_between_flushes, packets * kernel_.lanes);
  uint64_t step = kernel_.isolates_groups ? kernel_.group_size : invocations_between_flushes;
  for (uint64_t first = begin; first < end; first += step) {
    uint64_t last = std::min(first + step, end);
    if (kernel_.isolates_groups) {
      run_group(first, last);
    } else {
      launch_->functions.run(packets_.front().get(), first, last);
    }
    if (launch_->scout->is(*this)) launch_->scout->settle(tape_bytes_);
    unflushed_invocations_ += last - first;
    if (unflushed_invocations_ < invocations_between_flushes) continue;
    flush();
    launch_->interruption->stop_if_interrupted();
  }
}

/// The packets take turns, each running up to its next barrier.
void Worker::run_group(uint64_t first, uint64_t end) {
  if (group_.size() != 0) std::memset(group_.data(), 0, group_.size());
  if (packets_.size() == 1) return launch_->functions.run(packets_.front().get(), first, end);
  for (const auto& packet : packets_) {
    uint64_t last = std::min(first + kernel_.lanes, end);
    packet->fiber()->start([this, &packet, first, last] { launch_->functions.run(packet.get(), first, last); });
    first = last;
  }
  for (bool has_more = true; has_more;) {
    has_more = false;
    for (const auto& packet : packets_) has_more |= packet->advance();
  }
}

void Worker::flush() {
  launch_->functions.flush(packets_.front().get());
  unflushed_invocations_ = 0;
}

void Worker::watch_tapes() {
  if (!launch_->scout->is(*this)) return;
  uint64_t entries = 0;
  for (const auto& packet : packets_) entries += packet->tape_entries();
  idle_check_ins_ = entries > most_tape_entries_ ? 0 : idle_check_ins_ + 1;
  most_tape_entries_ = std::max(most_tape_entries_, entries);
  if (idle_check_ins_ > most_idle_check_ins) launch_->scout->settle(tape_bytes_);
}

bool Worker::find_nan() const {
  for (auto [parameter, buffer] : llvm::zip(kernel_.parameters, buffers_)) {
    uint64_t bytes = parameter.is_watched ? private_sum_bytes(parameter, buffer) : 0;
    if (bytes != 0 && holds_nan(buffer.sums, bytes, buffer.has_narrow_sums)) return true;
  }
  return llvm::any_of(packets_, [](const auto& packet) { return packet->nan_lanes != 0; });
}

void Worker::end() {
  proven_tape_bytes_ = std::max(proven_tape_bytes_, tape_bytes_);
  if (unflushed_invocations_ != 0) flush();
  set_aside_.give_back();
  has_made_nan_ = launch_->watches_for_nans && find_nan();
  if (tape_bytes_ <= most_tape_bytes_kept) return;
  for (const auto& packet : packets_) packet->release_tapes();
  tape_bytes_ = 0;
}

}  // namespace ombre::runtime
