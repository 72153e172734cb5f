#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Replaces each strong product and quotient with a call to a small function that guards its zeros, so that emitted
/// code stays readable. A product that is only added goes into one call with its sum, which takes fewer instructions.
///
///   %p = strong_mul %a, %b    =>    %s = call @strong_mul_add_float(%a, %b, %c)
///   %s = add %c, %p
void call_guarded_helpers(ir::Module& module, Target target);

}  // namespace ombre::gpu
