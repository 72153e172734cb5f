#pragma once

#include "ir/module.h"

namespace ombre {

/// For a pass that is about to replace an `extract` or an `insert` with code that has no path. If the module
/// `has_checks`, adds one before it for each index that may be out of range.
void check_path(ir::Instruction& access);

}  // namespace ombre
