#pragma once

#include <map>
#include <vector>

#include "autodiff/split.h"

namespace ombre::autodiff {

/// Runs a linear function backwards: from cotangents of its results to cotangents of its tangent parameters.
///
///   func @f.linear(%x, %y, %dx) {          func @f.backward(%x, %y, %ct) {
///     %dz = mul %dx, %y              =>      %dx = mul %ct, %y
///     yield %dz                              yield %dx
///   }                                      }
///
/// A cotangent has the `cotangent_type` of its tangent. The other parameters stay, and what is not linear is copied as
/// it is. A read of a shadow becomes an addition to it, and a write a read and a zeroing. A loop that carries state is
/// reversed with `Checkpoints`.
class Transposer {
 public:
  /// Works on what `splitter` made under `policy`.
  Transposer(Splitter& splitter, StoragePolicy& policy) : splitter_(splitter), policy_(policy) {}

  /// For each tangent parameter whose position is in `running_sums`, the result takes one more parameter, after the
  /// cotangents: a sum to add to. A callee that reads one element of an array then costs O(1).
  ir::Function& transpose(ir::Function& linear, const std::vector<size_t>& running_sums = {});

 private:
  Splitter& splitter_;
  StoragePolicy& policy_;
  std::map<std::pair<const ir::Function*, std::vector<size_t>>, ir::Function*> known_;
};

}  // namespace ombre::autodiff
