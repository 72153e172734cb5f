#pragma once

#include "ir/module.h"

namespace ombre {

/// Computes now what depends only on constants: elementwise ops, aggregates, reads of tables, and calls to built-in
/// functions, whose bodies take their place and then fold.
///
///   %a = mul 2.0, 3.0       =>   yield f32x2(6.0, 1.0)
///   %v = construct %a, 1.0
///   yield %v
///
/// Requires: Form::Values.
bool fold_constants(ir::Module& module);
/// As a `Rule`.
bool fold_constants(ir::Instruction& instruction);

}  // namespace ombre
