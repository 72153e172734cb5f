#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// The number of vectors of `width` lanes that should run side by side.
///
/// More of them hide more latency, and share more uniform work and loop overhead. But they multiply the registers and
/// local memory in use, the lanes that wait for a slow one, and the compile time.
///
/// Requires: Form::InPlace.
uint32_t choose_parts(ir::Module& module, uint32_t width);

}  // namespace ombre::cpu
