#pragma once

#include "ir/module.h"

namespace ombre {

/// Takes the parts of vectors and arrays from where they were put in, and shortens chains of swizzles and paths.
///
///   %v = construct %x, %y, %z
///   %s = swizzle %v zyx
///   %a = extract %s, 0              =>   yield %z, %w
///   %b1 = insert %b0, %w, 5
///   %c = extract %b1, 5
///   yield %a, %c
///
/// It never makes an array live past an update of it, which would force a copy. Nor does it make a vector op out of
/// scalar ones, so what `scalarize` did stays done.
///
/// Requires: Form::Values.
bool forward_parts(ir::Module& module);
/// As a `Rule`.
bool forward_parts(ir::Instruction& instruction);

}  // namespace ombre
