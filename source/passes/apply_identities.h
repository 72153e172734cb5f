#pragma once

#include "ir/module.h"

namespace ombre {

/// Applies the laws of arithmetic, logic and comparison to elementwise ops.
///
///   %a = mul %x, 1.0                %b = sub %y, %x
///   %n = neg %a               =>    %q = shr %u, 3u
///   %b = add %y, %n
///   %q = div %u, 8u
///
/// Floats are never reassociated, and `x * 0` and `x - x` stay, so no NaN or infinity changes. `x + 0` becomes `x`,
/// which keeps the sign of a negative zero.
///
/// Requires: Form::Values.
/// Ensures:  a constant is the second operand of a comparison or a commutative op.
bool apply_identities(ir::Module& module);
/// As a `Rule`.
bool apply_identities(ir::Instruction& instruction);

}  // namespace ombre
