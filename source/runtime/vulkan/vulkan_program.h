#pragma once

#include <memory>
#include <string>

#include "ir/module.h"
#include "runtime/program.h"

namespace ombre::runtime {

/// Builds the module's entry point for a Vulkan 1.2 device: the first whose name contains `device_name`, in any case,
/// or that has it as its number; with no name, the best. The program does not refer to the module afterwards.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten.
std::unique_ptr<Program> make_vulkan_program(ir::Module& module, Bounds bounds, const std::string& device_name = {});

}  // namespace ombre::runtime
