#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cpu/kernel_library.h"
#include "runtime/cpu/pages.h"
#include "runtime/cpu/set_aside_sums.h"
#include "runtime/cpu/shared_updates.h"
#include "runtime/cpu/tape_scout.h"
#include "runtime/interruption.h"
#include "targets/cpu/kernel.h"

namespace ombre::runtime {

/// What all the threads of one run have in common.
struct Launch {
  KernelFunctions functions;
  /// With no private sums.
  std::vector<cpu::Buffer> buffers;
  std::array<uint32_t, 3> groups;
  uint64_t invocations = 0;
  /// Whether `functions` are those of the build with plain products.
  bool watches_for_nans = false;
  /// For all the tapes of one thread.
  uint64_t tape_limit = 0;
  cpu::Stripe* stripes = nullptr;
  TapeScout* scout = nullptr;
  SharedInterruption* interruption = nullptr;
};

/// The bytes that one thread needs for its private sums of a buffer.
uint64_t private_sum_bytes(const cpu::Parameter& parameter, const cpu::Buffer& buffer);

struct PrintedText {
  uint64_t invocation;
  std::string text;
};

/// One thread's share of a run, with the scratch memory that it keeps for the next. Its sums must be merged after each
/// run, which leaves them zero; after an exception it must be thrown away.
class Worker {
 public:
  explicit Worker(const cpu::Kernel& kernel);
  ~Worker();

  /// The first worker keeps its narrow sums in the host's buffer.
  void begin(const Launch& launch, bool is_first);
  /// If the kernel isolates groups, the range holds whole ones, but for the last of a mapped kernel.
  void run(uint64_t begin, uint64_t end);
  void end();
  /// Once no thread runs the kernel, even after an exception.
  void give_back_shared_sums() { shared_parts_.give_back(); }
  /// After `end`, if the launch watches for NaNs: whether this worker has stored or summed one.
  bool has_made_nan() const { return has_made_nan_; }

  /// With its private sums.
  const cpu::Buffer* buffers() const { return buffers_.data(); }
  std::vector<PrintedText> take_printed() { return std::move(printed_); }

 private:
  class Packet;

  void run_group(uint64_t first, uint64_t end);
  void flush();
  bool find_nan() const;
  /// For the scout, at each check-in: lets the others go on once its tapes have stopped growing.
  void watch_tapes();

  const cpu::Kernel& kernel_;
  const Launch* launch_ = nullptr;
  std::vector<cpu::Buffer> buffers_;
  std::vector<Pages> sums_;
  Pages lane_sums_;
  Pages queues_;
  Pages group_;
  /// One, unless a group's packets must wait for each other.
  std::vector<std::unique_ptr<Packet>> packets_;
  SetAsideSums set_aside_;
  SharedSumParts shared_parts_;
  uint64_t tape_bytes_ = 0;
  /// The most that has been enough for a run. Up to this it needs no scout.
  uint64_t proven_tape_bytes_ = 0;
  /// The most entries that `watch_tapes` has seen since a tape last grew, and how often since then it saw no more.
  uint64_t most_tape_entries_ = 0;
  uint32_t idle_check_ins_ = 0;
  uint64_t unflushed_invocations_ = 0;
  bool has_made_nan_ = false;
  std::vector<PrintedText> printed_;
};

}  // namespace ombre::runtime
