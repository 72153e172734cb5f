#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Rewrites that keep every result, and that pay only on SIMD lanes or only once vectors are scalars.
///
///   pow %x, (select %c, 1.0, 2.2)   =>   select %c, %x, (pow %x, 2.2)
///
/// Requires: Form::Differentiated, scalarized. It leaves code for `simplify` to clean up.
void cheapen_arithmetic(ir::Module& module);

}  // namespace ombre::cpu
