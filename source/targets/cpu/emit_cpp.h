#pragma once

#include <string>

#include "ir/module.h"

namespace ombre {

struct CppOptions {
  /// Whether an index out of range is reported to the host. Either way it reads zero and writes nothing.
  bool reports_bad_indices = true;
};

/// Self-contained C++ that runs the module's entry point with one invocation in each SIMD lane.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten, and left in Form::InPlace.
std::string emit_cpp(ir::Module& module, const CppOptions& options = {});

}  // namespace ombre
