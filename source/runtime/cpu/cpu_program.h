#pragma once

#include <memory>

#include "ir/module.h"
#include "runtime/program.h"

namespace ombre::runtime {

/// Builds the module's entry point with the host's C++ compiler, or takes it from the disk cache. The program does not
/// refer to the module afterwards.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten.
std::unique_ptr<Program> make_cpu_program(ir::Module& module, Bounds bounds);

}  // namespace ombre::runtime
