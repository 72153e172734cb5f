#pragma once

#include "ir/module.h"

namespace ombre {

struct OptimizeOptions {
  /// 0 simplifies and follows the source's requests to inline and unroll. 1 to 3 also do both by cost, ever more
  /// freely.
  int level = 2;
  /// A loop over an array with more scalars than this stays a loop. A CPU has far fewer registers than a GPU.
  uint64_t largest_array_in_registers = UINT64_MAX;
};

/// Inlines, simplifies, counts and unrolls loops, and splits small arrays, until none of them helps the others. It runs
/// before autodiff and after, and the module's form says what is allowed.
///
/// Requires: Form::Values.
bool optimize(ir::Module& module, OptimizeOptions options);
bool optimize(ir::Module& module);

}  // namespace ombre
