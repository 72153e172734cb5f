#pragma once

#include "ir/builder.h"
#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Adds the code with which a kernel tells its host of faults. The buffer holds a `Status`, and is made on first use.
class StatusBuffer {
 public:
  explicit StatusBuffer(ir::Module& module) : module_(module) {}

  /// Null if nothing needed it.
  ir::Global* global() const { return global_; }

  /// Unless `in_range`, records that checked access number `access` had `index` where `bound` was the limit.
  void report_index(ir::Builder& builder, ir::Value* in_range, size_t access, ir::Value* index, ir::Value* bound);

  /// Replaces each `print` with an entry in the log, and returns what each kind of entry means.
  std::vector<LoggedPrint> log_prints();

  /// Ends the entry point with a test of the driver, if the module has loops.
  ///
  /// Some builds of Mesa's lavapipe give an invocation a budget of 65,535 trips over all its loops, and once that is
  /// spent they leave every loop after one trip, in silence. So a last loop of two trips tells whether any was cut.
  void detect_cut_loops();

 private:
  ir::Global* buffer();
  ir::Value* word(size_t byte_offset) const;
  ir::Global* fault();

  ir::Module& module_;
  ir::Global* global_ = nullptr;
  ir::Global* fault_ = nullptr;
};

}  // namespace ombre::gpu
