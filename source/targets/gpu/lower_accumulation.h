#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Turns each `accumulate`, and each float `atomic_add` whose result is unused, into atomic additions, as few as it
/// can: where a wave's lanes all add to one place, they are summed first, and a zero is not added at all.
///
///                                %sum, %adds = if (wave_all_equal %i) { yield (wave_sum %x), wave_is_first_lane }
///   accumulate %a, %x, %i   =>                 else { yield %x, true }
///                                if (%adds and %sum != 0) { atomic_add %a, %sum, %i }
///
/// CUDA's lanes need not stay together from one instruction to the next, so there an `accumulate` of a float scalar is
/// left for the support header to do in one piece.
///
/// Requires: Form::InPlace.
/// Ensures:  Atomics are on scalars, in memory that invocations share.
void lower_accumulation(ir::Module& module, Target target, const Options& options);

}  // namespace ombre::gpu
