#pragma once

#include <vector>

#include "ir/builder.h"

namespace ombre::autodiff {

/// `stride * index + offset`, for the index of a loop.
struct AffineIndex {
  int64_t stride = 0;
  int64_t offset = 0;
};

/// A value of one trip that is still in an array when the loop ends, so that the array can serve as its tape.
struct FinalElement {
  ir::Value* value;
  /// The array, as a result of the loop.
  ir::Value* array;
  AffineIndex at;

  ir::Value* read_back(ir::Builder& builder, ir::Value* index) const;
};

/// Finds what a loop that sweeps over an array, as in `x[i] -= f * x[i - 1]`, reads or writes and never overwrites.
std::vector<FinalElement> find_final_elements(ir::Loop loop);

}  // namespace ombre::autodiff
