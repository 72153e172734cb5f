#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// If `access` stores floats in a buffer that is watched for NaNs, writes the code that looks for one among them.
/// Private sums need none: the runtime searches those once, at the end.
void emit_nan_watch(const ir::Instruction& access, FunctionScope& scope);

}  // namespace ombre::cpu
