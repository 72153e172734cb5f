#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/pipeline.h"
#include "targets/gpu/kernel.h"

namespace ombre {

enum class Target : uint8_t { Spirv, Hlsl, Cuda, Cpp, Ir };

/// "spirv, hlsl, cuda, cpp or ir", for messages.
std::string target_names();
std::string_view name_of(Target target);
std::optional<Target> find_target(std::string_view name);
/// By the extension of an output file, such as ".spv".
std::optional<Target> find_target_by_extension(std::string_view extension);

/// Whether the target binds its arguments through an interface that reflection describes.
constexpr bool is_gpu(Target target) { return target <= Target::Cuda; }

/// `options`, with what `target` needs of the pipeline.
PipelineOptions options_for(Target target, PipelineOptions options);

/// Takes `module` through the pipeline and writes its entry point for `target`. Only a GPU target fills in the kernel's
/// interface, or reads `gpu_options`.
gpu::Kernel compile_for(Target target, ir::Module& module, PipelineOptions options, const gpu::Options& gpu_options);

}  // namespace ombre
