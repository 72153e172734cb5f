#pragma once

#include <cstdint>

#include "analysis/call_graph.h"
#include "base/pointer_map.h"

namespace ombre::autodiff {

/// Tells which bits of an integer may be set, in any of its components or elements.
class PossibleBits {
 public:
  explicit PossibleBits(const CallGraph& graph) : graph_(graph) {}

  uint64_t of(const ir::Value* value);

 private:
  uint64_t of_parameter(const ir::Value& parameter);
  uint64_t of_result(const ir::Value& result);
  uint64_t of_any(const ir::Values& values);

  const CallGraph& graph_;
  PointerMap<uint64_t> known_;
  int depth_ = 0;
};

}  // namespace ombre::autodiff
