#pragma once

#include "targets/gpu/kernel.h"
#include "targets/gpu/status.h"

namespace ombre::gpu {

/// Guards each access whose index may be out of range, since a GPU would touch other memory.
///
///   write %a, %x, %i    =>    if (%i < 64) { write %a, %x, %i }
///   %y = read %a, %i    =>    %y = select (%i < 64), (read %a, (min %i, 63)), 0
///
/// Only accesses that have a place in the source are reported. Those to `trusted` memory are left alone.
/// Returns those, in the order of their numbers.
///
/// Requires: Form::InPlace, with no `copy`.
/// Ensures:  No index leaves an array, nor, unless `checks` is `None`, a buffer.
std::vector<CheckedAccess> check_indices(ir::Module& module, IndexChecks checks, StatusBuffer& status,
                                         const ir::Global* trusted);

}  // namespace ombre::gpu
