#include <fmt/core.h>

#include "compiler/active_globals.h"
#include "compiler/entry_derivative.h"
#include "compiler/reflection.h"
#include "library/kernels.h"
#include "library/source.h"
#include "ombre/ombre.h"

namespace ombre {
namespace {

Target gpu_target_named(const std::string& name) {
  std::optional<Target> target = find_target(name);
  if (target && is_gpu(*target)) return *target;
  throw std::invalid_argument(fmt::format("target expects spirv, hlsl or cuda, got '{}'", name));
}

Mode mode_named(const std::string& name) {
  const auto* found = llvm::find(mode_names, name);
  if (found != mode_names.end()) return static_cast<Mode>(found - mode_names.begin());
  throw std::invalid_argument(fmt::format("mode expects primal, forward or backward, got '{}'", name));
}

}  // namespace

ShaderModule ShaderModule::load(const std::string& path, const ModuleOptions& options) {
  return ShaderModule(std::make_shared<library::Source>(path, std::nullopt, options));
}

ShaderModule ShaderModule::compile(const std::string& source, const ModuleOptions& options) {
  return ShaderModule(std::make_shared<library::Source>("<source>", source, options));
}

std::vector<Message> ShaderModule::warnings() const { return source_->warnings(); }

EmittedCode ShaderModule::emit(const std::string& entry_point, const std::string& target_name,
                               const std::string& mode_name) const {
  Target target = gpu_target_named(target_name);
  Mode mode = mode_named(mode_name);
  EmittedCode emitted;
  source_->use([&](Shader& shader) {
    std::shared_ptr<ir::Module> module = shader.lower_entry_point(entry_point, {}, target_name);
    if (mode != Mode::Primal) differentiate_entry_point(*module, mode, active_globals(*module));
    PipelineOptions options;
    options.differentiation.trusts_max_iters = mode == Mode::Primal;
    gpu::Kernel kernel = compile_for(target, *module, options, {});
    emitted = {kernel.code, reflection_json(target, kernel.interface)};
  });
  return emitted;
}

ShaderFunction ShaderModule::function(const std::string& name) const {
  return ShaderFunction(std::make_shared<library::Kernels>(source_, name));
}

}  // namespace ombre
