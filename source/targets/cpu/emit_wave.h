#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// The size that code written for CUDA takes for granted.
constexpr uint32_t wave_size = 32;

/// Whether `instruction` shows the program which invocations share a packet, so that a packet must be a wave.
bool is_wave_op(const ir::Instruction& instruction);

/// Writes a wave op, `first_lane` or `active_lanes`.
void emit_wave_op(const ir::Instruction& instruction, FunctionScope& scope);

}  // namespace ombre::cpu
