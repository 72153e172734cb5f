#pragma once

#include "autodiff/activity.h"

namespace ombre::autodiff {

/// Fails where a gradient would be dropped or be wrong, though the source has no `detach` or `no_diff`. The checker
/// cannot see these places, as only the host knows which buffers have a gradient and which textures are emulated.
void diagnose_lost_gradients(ActivityAnalysis& activities, const Activity& activity);

/// The part of that which concerns one call, planned as `plan`: a user's rule knows nothing of a buffer's shadow.
void diagnose_rule_over_memory(ActivityAnalysis& activities, const CallPlan& plan, Location call);

}  // namespace ombre::autodiff
