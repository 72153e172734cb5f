#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Writes an instruction that reads or writes memory, or asks for its length, with its bounds checks. A lane that is
/// off or out of range touches nothing outside the memory.
void emit_access(const ir::Instruction& access, FunctionScope& scope);

}  // namespace ombre::cpu
