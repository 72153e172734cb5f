#pragma once

#include "ir/module.h"

namespace ombre {

/// Removes every pointer, so that autodiff meets only values and accesses to memory by path.
///
///   %a = variable                     %a0 = insert zero, %x, %i
///   store (element %a, %i), %x   =>   %a1 = if %c { yield %b } else { yield %a0 }
///   if %c { store %a, %b }            write @out, %a1
///   store (address @out), (load %a)
///
/// A function that takes or returns a pointer is inlined, so that each pointer has one known root.
///
/// Requires: Form::SingleExit.
/// Ensures:  Form::Values. An `if`, `switch` or `loop` yields only the variables that are assigned inside it.
bool eliminate_addresses(ir::Module& module);

}  // namespace ombre
