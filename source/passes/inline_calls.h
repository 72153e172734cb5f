#pragma once

#include "ir/module.h"

namespace ombre {

/// Sizes are those of `code_size`.
struct InlineLimits {
  /// A function of this size is inlined however many calls it has.
  uint64_t small_size = 48;
  /// How much the module may grow by inlining all calls to one larger function.
  uint64_t growth = 1500;
  /// The same as `small_size` for a function that takes or returns an array, whose updates are cheapest in one body.
  uint64_t array_size = 3000;
  bool inlines_single_calls = true;
};

/// Replaces calls with the bodies of their callees, from the leaves up. Each decision weighs a callee with all that was
/// inlined into it, and even `Inlining::Always` yields to a limit, so code never grows exponentially with call depth.
/// A function with a derivative rule is never inlined.
///
/// `finish` is given each function that is not simply moved into its one caller, after inlining into it and before it
/// is weighed. It returns whether it changed the function.
///
/// Requires: Form::Values.
bool inline_calls(ir::Module& module, InlineLimits limits, llvm::function_ref<bool(ir::Function&)> finish);
bool inline_calls(ir::Module& module);

}  // namespace ombre
