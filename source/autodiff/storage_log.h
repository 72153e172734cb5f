#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "autodiff/checkpoint_report.h"
#include "ir/instruction.h"

namespace ombre::autodiff {

/// Puts the decisions of reverse mode into a `CheckpointReport`, in the programmer's terms.
class StorageLog {
 public:
  /// With no report, it does nothing.
  explicit StorageLog(CheckpointReport* report) : report_(report) {}

  /// `result` only takes `value` out of a branch or a call, so it is reported as `value`.
  void passed_on(const ir::Value* value, const ir::Value* result);
  /// Outside any loop.
  void saved(const ir::Value* value);
  /// With no `capacity`, the tape grows.
  void taped(const ir::Value* value, std::optional<uint32_t> capacity);
  void checkpointed(const ir::Instruction& loop, const ir::Values& state, uint32_t slots);
  void recomputed(const std::vector<ir::Instruction*>& instructions);

 private:
  const ir::Value* origin_of(const ir::Value* value) const;
  void add(CheckpointReport::Action action, const ir::Value* value, uint64_t bytes, bool is_per_trip = false);

  CheckpointReport* report_;
  std::unordered_map<const ir::Value*, const ir::Value*> origins_;
  std::set<std::tuple<const SourceFile*, uint32_t, std::string>> recomputed_;
};

}  // namespace ombre::autodiff
