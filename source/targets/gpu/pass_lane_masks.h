#pragma once

#include "ir/module.h"

namespace ombre::gpu {

/// Gives each wave operation, as a last operand, the lanes that control flow brings to it. CUDA's lanes need not meet
/// again after a branch, so asking which happen to be together would give results that depend on their timing.
///
///   if %c {                    %taken = wave_ballot %c, %lanes
///     wave_sum %x      =>      if %c { wave_sum %x, %taken.x }
///   }
///
/// Requires: Form::InPlace, and waves of at most 32 lanes.
void pass_lane_masks(ir::Module& module);

}  // namespace ombre::gpu
