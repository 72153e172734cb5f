#include "library/kernels.h"

#include <fmt/core.h>

#include "compiler/mapped_kernel.h"
#include "compiler/target.h"
#include "runtime/cpu/cpu_program.h"

namespace ombre::library {

Kernels::Kernels(std::shared_ptr<Source> source, const std::string& name) : source_(std::move(source)) {
  source_->use([&](Shader& shader) {
    std::vector<check::FunctionHandle> overloads = shader.find(name);
    if (overloads.empty()) throw std::invalid_argument(fmt::format("the shader has no function '{}'", name));
    if (overloads.size() > 1) {
      fail(overloads[1].location, "unsupported", fmt::format("a C++ host cannot choose an overload of '{}'", name),
           "call it from a function that has a name of its own");
    }
    function_ = overloads.front();
    LoweredFunction lowered = shader.lower_function(function_);
    ports_ = ports_of(lowered);
  });
}

const CpuKernel& Kernels::get(const Variant& variant) {
  std::lock_guard lock(mutex_);
  if (!built_.contains(variant)) source_->use([&](Shader& shader) { built_[variant] = build(shader, variant); });
  return built_[variant];
}

CpuKernel Kernels::build(Shader& shader, const Variant& variant) const {
  auto [module, host] = shader.lower_function(function_, "cpp", Checking::On);
  Mapping mapping = {.mode = variant.mode, .active_outputs = variant.active_outputs, .keeps_halves = true};
  for (size_t input = 0; input < ports_.inputs.size(); ++input) {
    mapping.inputs.push_back({variant.is_mapped[input], variant.active_inputs[input]});
  }
  std::vector<std::string> result_names(host.function->result_types.size(), "result");
  std::vector<Slot> slots = add_mapped_kernel(*host.function, result_names, mapping);
  PipelineOptions options = options_for(Target::Cpp, {});
  options.specializations.emplace();
  options.makes_updates_atomic = true;
  run_pipeline(*module, options);

  CpuKernel kernel;
  for (const ir::Global* global : host_globals(*module)) {
    const Slot& slot = *llvm::find_if(slots, [&](const Slot& each) { return each.global == global; });
    kernel.arguments.push_back({slot.role, slot.index, is_written(*global)});
  }
  kernel.program = runtime::make_cpu_program(*module, runtime::Bounds::Error);
  return kernel;
}

}  // namespace ombre::library
