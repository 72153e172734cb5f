#pragma once

#include "targets/cpu/access.h"

namespace ombre::cpu {

/// Writes an update (analysis/updates.h) of a buffer that has no other atomics. See prelude/targets/cpu_updates.h.
void emit_update(const Access& access, FunctionScope& scope);

}  // namespace ombre::cpu
