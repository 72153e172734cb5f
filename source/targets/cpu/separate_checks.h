#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Takes each check out of the value that it guards, once dead code is gone, so that the emitter sees how addresses
/// are made. A failed check ends the run, so nothing needs its result.
///
///   %j = checked %i, %holds         check %holds
///   %x = read @buffer, %j      =>   %x = read @buffer, %i
void separate_checks(ir::Module& module);

}  // namespace ombre::cpu
