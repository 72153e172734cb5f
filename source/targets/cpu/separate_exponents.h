#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Gives `pow` a constant exponent, for which there is a much shorter routine, where the derivative of `pow` chooses
/// between 1 and another constant. Every result stays the same.
///
///   pow %x, (select %c, 1.0, 2.2)   =>   select %c, %x, (pow %x, 2.2)
///
/// Requires: Form::Differentiated, scalarized. It leaves code for `simplify` to clean up.
void separate_exponents(ir::Module& module);

}  // namespace ombre::cpu
