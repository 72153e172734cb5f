#pragma once

#include "targets/cpu/access.h"

namespace ombre::cpu {

/// Writes an `accumulate`, which adds to the thread's private sums. Where lanes add to different places it goes through
/// a queue. Where they add to one, it keeps a sum for each lane if there is room, and else adds up the lanes at once.
void emit_accumulate(const Access& access, FunctionScope& scope);

}  // namespace ombre::cpu
