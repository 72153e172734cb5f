#pragma once

#include <optional>
#include <string>

#include "targets/gpu/kernel.h"

namespace ombre {

/// Turns the entry point of `module` into CUDA C++ that includes no header.
///
/// Requires: Form::Differentiated. The module is rewritten for the target, so it serves no other afterwards.
/// Throws a `CompileError` for what the target lacks.
gpu::Kernel emit_cuda(ir::Module& module, const gpu::Options& options = {});

/// Asks for an entry point from `lower_cuda_function` to be the device function `body`.
struct NativeBody {
  /// Its list of parameters.
  std::string parameters;
  /// Whether all the threads of a block call it together.
  bool is_kernel = false;
};

/// As `emit_cuda`, but for a part of a file: with no support header and no foreign declarations. It belongs in a
/// namespace inside `ombre`.
std::string emit_cuda_unit(ir::Module& module, const gpu::Options& options, const std::optional<NativeBody>& body);

}  // namespace ombre
