#pragma once

#include <string>
#include <vector>

#include "compiler/pipeline.h"
#include "compiler/shader.h"
#include "targets/gpu/kernel.h"

namespace ombre {

/// The `[CudaKernel]` and `[CudaDeviceExport]` functions of a shader and of its imports.
std::vector<check::FunctionHandle> cuda_functions(Shader& shader);

/// One CUDA file for a native host. It has `functions`, with the names and the parameters that slangc gives them, and
/// the compute entry points `entry_names`, as each is when it is compiled alone.
std::string compile_cuda_file(Shader& shader, const std::vector<check::FunctionHandle>& functions,
                              const std::vector<std::string>& entry_names, const PipelineOptions& options,
                              const gpu::Options& gpu_options);

}  // namespace ombre
