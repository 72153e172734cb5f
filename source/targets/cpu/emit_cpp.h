#pragma once

#include <string>

#include "ir/module.h"
#include "targets/cpu/kernel.h"

namespace ombre {

struct CppOptions {
  /// Whether an index out of range is reported to the host. If not, it reads zero and writes nothing.
  bool reports_bad_indices = true;
  /// The lanes in one vector: 4, 8 or 16.
  uint32_t width = 8;
  /// The vectors that run side by side: 1, 2, 4 or 8, or zero to let the compiler choose.
  uint32_t parts = 0;
  /// Whether to write `#line` directives.
  bool has_debug_info = false;
};

/// Self-contained C++ that runs the module's entry point with one invocation in each SIMD lane, and what a runtime must
/// know to start it. docs/cpu.md describes the code.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten, and left in Form::InPlace.
cpu::Kernel emit_cpu_kernel(ir::Module& module, const CppOptions& options);

/// The text alone.
inline std::string emit_cpp(ir::Module& module, const CppOptions& options = {}) {
  return emit_cpu_kernel(module, options).source;
}

}  // namespace ombre
