#pragma once

#include "targets/gpu/prepare.h"

namespace ombre::gpu {

/// Brings together the `accumulate`s that add to neighbouring floats of a buffer. A warp sums such a run in about as
/// many steps as one float takes, and recent devices add four floats in one atomic.
///
///   accumulate %w, %a, (add %row, 1)
///   %b = mul %d, %x                      =>    %b = mul %d, %x
///   accumulate %w, %b, %row                    accumulate %w, %b, %row             a run of 2
///                                              accumulate %w, %a, (add %row, 1)
///
/// No sum moves past anything that could see it.
///
/// Requires: Buffers in their stored form, and scalar `accumulate`s.
/// Ensures:  The instructions of a run follow one another in the order of their addresses.
SumRuns gather_sums(ir::Module& module, ir::LayoutRules rules);

}  // namespace ombre::gpu
