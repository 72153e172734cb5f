#pragma once

#include "ir/module.h"

namespace ombre {

/// Turns a small array or matrix into one value for each element, if all indices into it are constants, or if it is so
/// tiny that selects can pick an element. The elements can then live in registers, and each has a derivative, or is
/// dead, on its own.
///
///   %a1 = loop %n, %a0 (%i, %a) {                %p1, %q1 = loop %n, %p0, %q0 (%i, %p, %q) {
///     yield true, (insert %a, %x, 1)       =>      yield true, %p, %x
///   }                                            }
///
/// Requires: Form::Values, and no later than Form::Differentiated.
bool split_small_arrays(ir::Module& module);

/// Whether an array of this type is small enough for that.
bool is_small_array(const ir::Type* type);

}  // namespace ombre
