#pragma once

#include <array>

#include "runtime/interpreter/code.h"
#include "runtime/interpreter/races.h"
#include "runtime/interruption.h"
#include "runtime/tape_limit.h"

namespace ombre::runtime::interpreter {

using Index3 = std::array<uint32_t, 3>;

constexpr uint32_t wave_size = 32;

/// How far an invocation has come: the position of each call and loop that it is in, with the loop's trip, then its
/// own. Invocations are together if these are equal, and the lesser is behind.
using Progress = std::vector<uint32_t>;

/// What the invocations of one run share.
struct Dispatch {
  const Code& code;
  Bounds bounds;
  std::vector<HostMemory> arguments;
  std::vector<Datum> group_storage;
  Index3 group_count = {1, 1, 1};
  Index3 group_size = {1, 1, 1};
  Index3 group_id = {};
  uint32_t group_index = 0;
  /// The number of barriers that the group has passed.
  uint32_t phase = 0;
  std::optional<RaceDetector> races;
  Trace* trace = nullptr;
  uint64_t tape_limit = runtime::tape_limit();
  uint32_t ticks = 0;

  /// For each trip of a loop and each group, so that the host can stop a long run.
  void tick() {
    if (++ticks % 1024 == 0) InterruptionCheck::poll();
  }
};

/// One thread of the program. It can be started again and again.
class Invocation {
 public:
  explicit Invocation(Dispatch& dispatch)
      : dispatch_(dispatch), code_(dispatch.code), trace_(dispatch.trace), slots_(code_.slot_count) {}

  void start(Index3 group_thread_id);
  /// Runs to the end, or until it must wait for others.
  void resume();

  /// Carries out a step that involves no other invocation, and gives its result.
  Datum compute(const Step& step);

  /// Sets a lane of `left` to `op` of it and a lane of `right`, as a part of `step`.
  void fold(const Step& step, ir::Op op, ScalarKind kind, Datum& left, uint32_t lane, const Datum& right,
            uint32_t right_lane) const;

  /// Runs a function alone in its wave, on a copy of this invocation. Other memory is not put back.
  std::vector<Datum> call_aside(const ir::Function& function, const std::vector<Datum>& arguments) const;
  /// Of a call that is just starting, to a function that has a rule of the user's.
  std::vector<Datum> arguments_of(const ir::Function& function) const;

  /// A barrier or a wave op; null once it has ended.
  const Step* waiting_at() const { return waiting_at_; }
  Progress progress() const;
  /// The step's instruction or, if that is the prelude's, the user's call that led to it.
  const ir::Instruction& in_user_code(const Step& step) const;

  /// Its number within its group.
  uint32_t thread() const { return thread_; }
  uint32_t wave_index() const { return thread_ / wave_size; }
  uint32_t lane_index() const { return thread_ % wave_size; }

  Datum& slot(Slot index) { return slots_[index]; }
  const Datum& get(const Operand& operand) const {
    return operand.mode == Operand::Mode::Constant ? code_.constants[operand.index] : slots_[operand.index];
  }

 private:
  Datum take(const Operand& operand);

  void call(const Step& step);
  void move(const Step& step);
  bool next_trip(const Step& step);
  uint32_t chosen_region(const Step& step) const;
  void elementwise(const Step& step);
  void check_tapes(const Step& step, const Datum& grown) const;
  Datum construct(const Step& step);
  void add_to(const Step& step, Datum& sum, const Datum& term, const ir::Type* type) const;
  /// Shows a `detach` to the trace.
  void mark(const Step& step, Datum& value, const ir::Type* type) const;
  Site site(const Step& step) const;
  Datum thread_id(ir::Op op) const;
  void print(const Step& step) const;

  /// The path of a pointer, if there is one, then the operands from `first` up to `last`. Valid until the next call.
  Path path(const Step& step, size_t first, size_t last, const Datum& pointer = {});
  Datum access(const Step& step);
  Datum atomic(const Step& step, const Root& root, Path path);
  Datum check(const Step& step) const;
  Datum atomic_on_word_pair(const Step& step, const Root& root, uint32_t index);
  Datum combine(const Step& step, const Datum& old) const;
  const Root& root_of(const Datum& handle) const { return code_.roots[handle.lanes[0]]; }
  Datum& storage(const Root& root);
  std::optional<BadIndex> fetch(const Root& root, Path path, Datum& value);
  std::optional<BadIndex> put(const Root& root, Path path, Datum value);
  bool is_watched(const Root& root) const { return dispatch_.races && RaceDetector::watches(root); }
  Access now(const Step& step) const { return {&in_user_code(step), dispatch_.group_index, thread_, dispatch_.phase}; }
  /// Unlike `fetch` and `put`, these report faults and races.
  Datum read(const Step& step, const Root& root, Path path);
  void write(const Step& step, const Root& root, Path path, Datum value);
  void report(const Step& step, const std::string& name, std::optional<BadIndex> fault) const;

  Dispatch& dispatch_;
  const Code& code_;
  Trace* trace_;
  std::vector<Datum> slots_;
  Index3 group_thread_id_ = {};
  uint32_t thread_ = 0;
  uint32_t position_ = 0;
  const Step* waiting_at_ = nullptr;
  /// The positions of the calls in progress.
  std::vector<uint32_t> calls_;
  /// The trace's number for them.
  uint32_t frame_ = 0;
  std::vector<uint32_t> path_;
  std::vector<Datum> moving_;
};

}  // namespace ombre::runtime::interpreter
