#pragma once

#include "ir/loop.h"

namespace ombre {

/// Puts `loop` under an `if`, so that it has no trips unless `condition` holds.
void guard_loop(ir::Loop loop, ir::Value* condition);

}  // namespace ombre
