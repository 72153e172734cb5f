#pragma once

#include "autodiff/activity.h"

namespace ombre::autodiff {

/// Fails where a gradient would be dropped or be wrong, though the source has no `detach` or `no_diff`. The checker
/// cannot see these places, as only the host knows which buffers have a gradient and which textures are emulated.
void diagnose_lost_gradients(ActivityAnalysis& activities, const Activity& activity);

/// The host runs a backward kernel on copies of the buffers that `primal` writes, so nothing that the user's rules in
/// `backward` add to one of those would reach it.
void diagnose_rule_writes(ir::Function& primal, ir::Function& backward);

/// The part of `diagnose_lost_gradients` which concerns one call, planned as `plan`: a user's rule knows nothing of a
/// buffer's shadow.
void diagnose_rule_over_memory(ActivityAnalysis& activities, const CallPlan& plan, Location call);

}  // namespace ombre::autodiff
