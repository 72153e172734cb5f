#pragma once

#include "targets/gpu/kernel.h"

namespace ombre {

/// Turns the entry point of `module` into CUDA C++ that includes no header.
///
/// Requires: Form::Differentiated. The module is rewritten for the target, so it serves no other afterwards.
/// Throws a `CompileError` for what the target lacks.
gpu::Kernel emit_cuda(ir::Module& module, const gpu::Options& options = {});

}  // namespace ombre
