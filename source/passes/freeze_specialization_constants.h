#pragma once

#include <map>
#include <string>

#include "ir/module.h"

namespace ombre {

/// Makes each specialization constant a plain one, with its entry in `values` or else its default, so that it folds.
///
///   global @n: specialization<i32> = 4
///   %n = read @n                          =>   yield 4
///   yield %n
///
/// A name in `values` that is no specialization constant, or a value that its type cannot hold, is an error.
///
/// Requires: Form::StaticMemory.
/// Ensures:  no global is a specialization constant.
bool freeze_specialization_constants(ir::Module& module, const std::map<std::string, double>& values);
bool freeze_specialization_constants(ir::Module& module);

}  // namespace ombre
