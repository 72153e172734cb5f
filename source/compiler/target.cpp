#include "compiler/target.h"

#include "ir/printer.h"
#include "targets/cpu/emit_cpp.h"
#include "targets/cuda/emit_cuda.h"
#include "targets/hlsl/emit_hlsl.h"
#include "targets/spirv/emit_spirv.h"

namespace ombre {
namespace {

struct Spelling {
  Target target;
  std::string_view name;
  std::string_view extension;
};

constexpr Spelling spellings[] = {
    {Target::Spirv, "spirv", ".spv"}, {Target::Hlsl, "hlsl", ".hlsl"}, {Target::Cuda, "cuda", ".cu"},
    {Target::Cpp, "cpp", ".cpp"},     {Target::Ir, "ir", ".ir"},
};

std::optional<Target> find_by(std::string_view Spelling::*field, std::string_view text) {
  for (const Spelling& spelling : spellings) {
    if (spelling.*field == text) return spelling.target;
  }
  return std::nullopt;
}

}  // namespace

std::string target_names() {
  std::string names;
  for (const Spelling& spelling : spellings) {
    if (!names.empty()) names += &spelling == std::end(spellings) - 1 ? " or " : ", ";
    names += spelling.name;
  }
  return names;
}

std::string_view name_of(Target target) { return spellings[static_cast<size_t>(target)].name; }

std::optional<Target> find_target(std::string_view name) { return find_by(&Spelling::name, name); }

std::optional<Target> find_target_by_extension(std::string_view extension) {
  return find_by(&Spelling::extension, extension);
}

PipelineOptions options_for(Target target, PipelineOptions options) {
  options.differentiation.growing_tapes = !is_gpu(target);
  if (target == Target::Cpp) options.optimization.largest_array_in_registers = cpu::largest_array_in_registers;
  return options;
}

gpu::Kernel compile_for(Target target, ir::Module& module, PipelineOptions options, const gpu::Options& gpu_options) {
  run_pipeline(module, options_for(target, std::move(options)));
  switch (target) {
    case Target::Spirv: return emit_spirv(module, gpu_options);
    case Target::Hlsl: return emit_hlsl(module, gpu_options);
    case Target::Cuda: return emit_cuda(module, gpu_options);
    case Target::Cpp: return {.code = emit_cpp(module, {.has_debug_info = gpu_options.has_debug_info})};
    case Target::Ir: break;
  }
  return {.code = ir::print(module)};
}

}  // namespace ombre
