#pragma once

#include <unordered_map>

#include "autodiff/split.h"

namespace ombre::autodiff {

/// Runs a linear function backwards: from cotangents of its results to cotangents of its tangent parameters.
///
///   func @f.linear(%x, %y, %dx) {          func @f.backward(%x, %y, %ct) {
///     %dz = mul %dx, %y              =>      %dx = mul %ct, %y
///     yield %dz                              yield %dx
///   }                                      }
///
/// The other parameters stay, and what is not linear is copied as it is. A read of a shadow becomes an addition to it,
/// and a write a read and a zeroing. A loop that carries state is reversed with `Checkpoints`.
class Transposer {
 public:
  /// Works on what `splitter` made under `policy`.
  Transposer(Splitter& splitter, StoragePolicy& policy) : splitter_(splitter), policy_(policy) {}

  ir::Function& transpose(ir::Function& linear);

 private:
  Splitter& splitter_;
  StoragePolicy& policy_;
  std::unordered_map<const ir::Function*, ir::Function*> known_;
};

}  // namespace ombre::autodiff
