#pragma once

#include <string>
#include <vector>

#include "ir/module.h"
#include "lower/cuda_types.h"

namespace ombre::lower {

/// The signature that a native host sees.
struct CudaSignature {
  bool is_kernel = false;
  std::string result;
  /// The types of the parameters.
  std::vector<std::string> parameters;
  /// The type of `SLANG_globalParams`, or empty if the source has no uniform globals.
  std::string globals;
};

/// Makes the program's root, a `[CudaKernel]` or a `[CudaDeviceExport]`, the entry point of the empty `module`.
///
/// The entry point reaches its parameters through `foreign` ops, by the names `_0`, `_1`... and stores its result
/// through `_result`. The op `call` says whether it runs the root, or its forward or backward derivative.
CudaSignature lower_cuda_function(const typed::Program& program, ir::Op call, CudaTypes& types, ir::Module& module);

}  // namespace ombre::lower
