#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Writes an instruction that reads or writes memory, or asks for its length, with its bounds checks. A lane that is
/// off or out of range touches nothing outside the memory.
void emit_access(const ir::Instruction& access, FunctionScope& scope);

/// Whether the elements of `buffer` have the layout that a transposing copy needs.
bool is_transposable(const ir::Value& buffer, ir::MatrixLayout layout);

/// Whether `copy` moves a whole local array to or from an element of a buffer that neighbouring lanes probably find
/// side by side. No other copy may be emitted.
bool is_transposing_copy(const ir::Instruction& copy);

}  // namespace ombre::cpu
