// What the functions that a host starts share: shaders, and `[CudaKernel]` functions whoever launches them.
#pragma once

#include "lower/context.h"

namespace ombre::lower {

/// Whether it is marked `[CudaKernel]`, or is a derivative of a function that is.
bool is_cuda_kernel(const typed::Function& function);

/// Fails unless it only takes values and gives nothing.
void require_launchable(const typed::Function& kernel);

/// Gives `module` an empty entry point that is named after `root`, and returns a builder for its body.
ir::Builder add_entry_point(ir::Module& module, const typed::Function& root);

/// Runs `root`, or with a derivative op for `call`, that derivative. Only custom rules, such as those of a
/// `DiffTensorView`, bring derivatives in and out of it.
ir::Values call_root(Context& context, ir::Builder& builder, const typed::Function& root, ir::Op call,
                     ir::Values arguments);

}  // namespace ombre::lower
