#pragma once

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre {

/// Reuses what has been computed on the way to an instruction: pure ops, calls with no effects, and reads of memory
/// that nothing can have overwritten since. After autodiff, a read also takes the value that was just written.
///
///   %a = read @x, %i                %a = read @x, %i
///   write @y, %a, %i          =>    write @y, %a, %i
///   %b = read @x, %i                %c = mul %a, %a
///   %c = mul %a, %b
///
/// Requires: Form::Values.
bool remove_redundancy(ir::Module& module);
bool remove_redundancy(ir::Function& function, Effects& effects);

}  // namespace ombre
