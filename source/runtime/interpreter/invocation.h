#pragma once

#include <array>

#include "runtime/interpreter/code.h"

namespace ombre::runtime::interpreter {

using Index3 = std::array<uint32_t, 3>;

/// What the invocations of one run share.
struct Dispatch {
  const Code& code;
  Bounds bounds;
  std::vector<HostMemory> arguments;
  std::vector<Datum> group_storage;
  Index3 group_count = {1, 1, 1};
  Index3 group_size = {1, 1, 1};
  Index3 group_id = {};
};

/// One thread of the program. It can be started again and again.
class Invocation {
 public:
  explicit Invocation(Dispatch& dispatch) : dispatch_(dispatch), code_(dispatch.code), slots_(code_.slot_count) {}

  void start(Index3 group_thread_id);
  /// Runs to the next barrier or to the end, and returns whether it was a barrier.
  bool resume();

  Datum& slot(Slot index) { return slots_[index]; }

 private:
  const Datum& get(const Operand& operand) const {
    return operand.mode == Operand::Mode::Constant ? code_.constants[operand.index] : slots_[operand.index];
  }
  Datum take(const Operand& operand);

  void move(const Step& step);
  bool next_trip(const Step& step);
  uint32_t chosen_region(const Step& step) const;
  void elementwise(const Step& step);
  Datum compute(const Step& step);
  Datum construct(const Step& step);
  Datum thread_id(ir::Op op) const;
  void print(const Step& step) const;

  /// The path of a pointer, if there is one, then the operands from `first` up to `last`. Valid until the next call.
  Path path(const Step& step, size_t first, size_t last, const Datum& pointer = {});
  Datum access(const Step& step);
  Datum atomic(const Step& step, const Root& root, Path path);
  const Root& root_of(const Datum& handle) const { return code_.roots[handle.lanes[0]]; }
  Datum& storage(const Root& root);
  Datum read(const Step& step, const Root& root, Path path);
  void write(const Step& step, const Root& root, Path path, Datum value);
  void report(const Step& step, const std::string& name, std::optional<BadIndex> fault) const;

  Dispatch& dispatch_;
  const Code& code_;
  std::vector<Datum> slots_;
  Index3 group_thread_id_ = {};
  uint32_t position_ = 0;
  /// The positions of the calls in progress.
  std::vector<uint32_t> calls_;
  std::vector<uint32_t> path_;
  std::vector<Datum> moving_;
};

}  // namespace ombre::runtime::interpreter
