#pragma once

#include <memory>

#include "ir/module.h"
#include "runtime/program.h"
#include "runtime/slow_notice.h"

namespace ombre::runtime {

/// Takes the module's entry point from the disk cache, or starts the host's C++ compiler on it; the first run waits for
/// that. The program does not refer to the module afterwards.
///
/// A deterministic program rounds its sums of floats the same way in every run, with any number of threads.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten.
std::unique_ptr<Program> make_cpu_program(ir::Module& module, Bounds bounds, bool is_deterministic = false,
                                          const std::shared_ptr<SlowNotice>& notice = {});

}  // namespace ombre::runtime
