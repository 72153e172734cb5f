#pragma once

#include "targets/gpu/kernel.h"

namespace ombre {

/// Turns the entry point of `module` into HLSL that means the same under Direct3D and under glslang.
///
/// Requires: Form::Differentiated. The module is rewritten for the target, so it serves no other afterwards.
/// Throws a `CompileError` for what the target lacks.
gpu::Kernel emit_hlsl(ir::Module& module, const gpu::Options& options = {});

}  // namespace ombre
