#pragma once

#include <deque>

#include "runtime/interpreter/invocation.h"

namespace ombre::runtime::interpreter {

void for_each_index(Index3 size, llvm::function_ref<void(Index3)> visit);

/// Runs the invocations of a group one at a time, and brings them together at wave ops and barriers.
class GroupRunner {
 public:
  explicit GroupRunner(Dispatch& dispatch) : dispatch_(dispatch) {}

  /// Runs the group that the dispatch names.
  void run();

 private:
  void run_wave_ops(ir::ArrayRef<Invocation*> wave);
  void check_barrier() const;

  Dispatch& dispatch_;
  /// An invocation that ends without ever waiting hands its slots on to the next.
  std::deque<Invocation> pool_;
  /// In the order of their threads.
  std::vector<Invocation*> waiting_;
};

}  // namespace ombre::runtime::interpreter
