#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Throws an error at the first type or operation that `target`, or the entry point's stage, lacks.
///
/// Requires: Form::InPlace.
void check_support(ir::Module& module, Target target, const Options& options);

}  // namespace ombre::gpu
