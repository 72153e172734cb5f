#pragma once

#include "ir/module.h"

namespace ombre {

/// Keeps the digits of the floats that a long reversed loop adds up. A float that has had n terms may be off by n parts
/// in 2^25, so each sum starts again from zero after about 512 terms. Those blocks are added up in a total, and every
/// 512 blocks that moves on to a second one.
///
///   %sum = loop %n, %start reversed (%i, %s) {        %part, %totals = loop %n, 0.0, zero reversed (%i, %p, %t) {
///     yield true, (add %s, %x)                  =>      %more = add %p, %x
///   }                                                   if (%i % 512 == 511) { yield 0.0, (%t with %more) } ...
///                                                     }
///                                                     %sum = %start + %part + %totals
///
/// A short run pays one test of the index in each trip. The totals are arrays, so that they take no registers. No
/// doubles are needed, and nothing is lost if a driver reassociates.
///
/// Only autodiff makes reversed loops, so the sums of the source are left as they are.
///
/// Requires and ensures: Form::Differentiated.
bool sum_in_blocks(ir::Module& module);

}  // namespace ombre
