#pragma once

#include <string>

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// The name of the C++ function for the entry point. It takes the context, the number of the packet's first invocation,
/// and a mask for each part.
constexpr const char* entry_function_name = "run_packet";

/// The definitions of the entry point and all that it calls, callees first. A function is written once for each pattern
/// of uniform arguments that it is called with, up to a limit.
///
/// Control flow that is uniform stays as it is. The rest runs under a mask: an arm that no lane takes is skipped, and
/// values merge by selection, so nothing that a lane computes while it is off can reach its results.
std::string emit_functions(ir::Function& entry, const KernelScope& scope);

}  // namespace ombre::cpu
