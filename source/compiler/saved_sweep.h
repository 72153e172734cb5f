#pragma once

#include "compiler/host_interface.h"

// A backward kernel starts with the forward sweep, since it needs that sweep's values. Where it needs only the outcome
// of some dear work, such as a search that has no derivative, the forward call can save that outcome for it.

namespace ombre {

/// Which work a backward kernel of a mapped function does.
enum class Sweeps : uint8_t {
  Backward,  ///< Gives the gradients, from the arguments alone.
  Fused,     ///< Gives the results too.
  Saving,    ///< Gives only the results, and fills the slots of `Role::Saved`.
  Resuming,  ///< Gives only the gradients, and reads those slots. There are none if saving would not pay.
};

/// Cuts a fused kernel down to its `Saving` or its `Resuming` part, and updates `slots`. Both cut at the same values.
///
/// Requires: Form::Differentiated, and optimised.
void keep_one_sweep(ir::Module& module, std::vector<Slot>& slots, Sweeps sweeps);

/// What one element takes in each slot of `Role::Saved`.
std::vector<uint64_t> saved_bytes(const std::vector<Slot>& slots);

}  // namespace ombre
