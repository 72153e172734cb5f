#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Writes any instruction that has no regions and calls nothing.
void emit_operation(const ir::Instruction& instruction, FunctionScope& scope);

}  // namespace ombre::cpu
