#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Rewrites arithmetic that `target` lacks, or leaves undefined where the IR defines it: division by zero, long shifts,
/// powers of negative numbers, the sign of a remainder, bit counts of other than 32 bits, and the functions of
/// `ShaderMaths`.
///
///   %y = pow %x, %n    =>    %y = call @safe_pow(%x, %n)
///
/// Requires: Form::InPlace.
/// Ensures:  `extract` and `insert` have one constant index that is in range, and there is no `sum`.
void legalize_arithmetic(ir::Module& module, Target target);

}  // namespace ombre::gpu
