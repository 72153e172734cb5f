#pragma once

#include "ir/module.h"

namespace ombre {

/// Marks a `write` that adds to the gradient of a static variable. A replay of the source's own `+=` looks the same,
/// and must round as it did the first time.
inline ir::Attributes gradient_sum_attributes() { return {.literals = {1}}; }

/// Keeps the digits of the gradients that a long reversed loop adds to and may also take or overwrite, which
/// `sum_in_blocks` cannot split: those of static variables, of local arrays, and of shared memory that the kernel
/// writes. What an addition loses to rounding, its *residue*, goes into the next one at that place (Kahan's sum).
///
///                                %y   = add %x, (read @residues, %i)
///   %sum = add %old, %x    =>    %sum = add %old, %y
///                                write @residues, %y - (%sum - %old), %i
///
/// The sum itself is always as good as a float can be, so its readers stay as they are. So do its other writers: a
/// residue counts only if it is as small as a rounding error of `%old`, and then a stale one does no harm.
///
/// Requires and ensures: Form::Differentiated. Run it before `sum_in_blocks`.
bool compensate_sums(ir::Module& module);

}  // namespace ombre
