#pragma once

#include <vector>

#include "compiler/host_interface.h"

namespace ombre {

/// Replaces the module's compute entry point with its derivative through memory, named after it and the mode.
///
/// `active` has a flag for each of the `host_globals`. Each active one gets a shadow, and these follow the other
/// globals in the same order. The new kernel repeats the writes of the old. `Mode::Primal` changes nothing.
/// Returns a slot for each of the `host_globals` afterwards.
///
/// Requires: Form::Lowered.
std::vector<Slot> differentiate_entry_point(ir::Module& module, Mode mode, const std::vector<bool>& active);

/// The same, but it adds no shadows.
void wrap_in_derivative_call(ir::Module& module, Mode mode);

}  // namespace ombre
