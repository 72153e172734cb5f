#pragma once

#include <vector>

#include "compiler/host_interface.h"

namespace ombre {

/// Replaces the module's compute entry point with its derivative through memory, named after it and the mode.
///
/// `active` has a flag for each of the `host_globals`. Each active one gets a shadow, and these follow the other
/// globals in the same order. The new kernel repeats the writes of the old.
///
/// Requires: Form::Lowered.
void differentiate_entry_point(ir::Module& module, Mode mode, const std::vector<bool>& active);

}  // namespace ombre
