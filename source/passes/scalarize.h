#pragma once

#include "ir/module.h"

namespace ombre {

/// Turns vector ops and values into scalar ones, for a target whose SIMD lanes are invocations.
///
///   %v = read @in, %i                 %v = read @in, %i
///   %w = mul %v, %v             =>    %x = extract %v, 0;  %y = extract %v, 1
///   write @out, %w, %i                %w = construct (mul %x, %x), (mul %y, %y)
///                                     write @out, %w, %i
///
/// Requires: Form::Differentiated.
/// Ensures:  a vector comes only from a constant, a `construct`, a thread id, or an access to memory or an array, and
///           goes only to an `extract` with a constant index, or into memory or an array. `simplify` keeps that so.
bool scalarize(ir::Module& module);

}  // namespace ombre
