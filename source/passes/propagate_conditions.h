#pragma once

#include "ir/module.h"

namespace ombre {

/// Uses what an `if` has tested inside its arms.
///
///   %s = select %c, %x, %y             if %c {
///   if %c {                       =>     if true { write @out, %x }
///     if %c { write @out, %s }         }
///   }
///
/// Requires: Form::Values.
bool propagate_conditions(ir::Module& module);
bool propagate_conditions(ir::Function& function);

}  // namespace ombre
