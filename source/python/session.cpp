#include "python/session.h"

#include <fmt/core.h>

#include <stdexcept>

#include "compiler/dtype_name.h"
#include "compiler/emulate_textures.h"
#include "compiler/entry_derivative.h"
#include "compiler/large_stack.h"
#include "compiler/reflection.h"
#include "compiler/second_derivative.h"
#include "compiler/store_by_rows.h"
#include "ir/printer.h"
#include "python/describe.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/vulkan/vulkan_program.h"

namespace ombre::python {
namespace {

Mapping mapping_for(const HostFunction& function, const KernelRequest& request) {
  Mapping mapping = {.mode = request.mode,
                     .rank = request.rank,
                     .active_outputs = request.active_outputs,
                     .is_second_order = !request.varied_inputs.empty(),
                     .is_fused = request.sweeps != Sweeps::Backward};
  for (const HostFunction::Parameter& parameter : function.parameters) {
    if (parameter.direction == typed::Direction::Out) continue;
    mapping.defaults.push_back(request.given.at(mapping.defaults.size()) ? nullptr : parameter.default_value);
  }
  for (size_t leaf = 0; leaf < request.axes.size(); ++leaf) {
    mapping.inputs.push_back({request.axes[leaf], request.active_inputs.at(leaf)});
    if (!request.repeated_axes.empty()) mapping.inputs.back().repeated_axes = request.repeated_axes.at(leaf);
    if (mapping.is_second_order) mapping.inputs.back().is_varied = request.varied_inputs.at(leaf);
  }
  return mapping;
}

std::vector<SlotUse> uses_of(const ir::Module& module, const std::vector<Slot>& slots) {
  std::vector<SlotUse> uses;
  for (const ir::Global* global : host_globals(module)) {
    auto slot = llvm::find_if(slots, [&](const Slot& slot) { return slot.global == global; });
    ensure(slot != slots.end(), "no pass adds a global that the host supplies");
    uses.push_back({slot->role, slot->index, global->has_uses(), is_written(*global)});
  }
  return uses;
}

bool is_scratch(const LoweredKernel& kernel, const Slot& slot) {
  return slot.role == Slot::Role::Input && llvm::is_contained(kernel.scratch, slot.index);
}

decltype(BuiltKernel::floats_in_bytes) floats_in_bytes(const LoweredKernel& kernel) {
  decltype(BuiltKernel::floats_in_bytes) found;
  for (const Slot& input : kernel.slots) {
    if (input.role != Slot::Role::Input || !is_byte_addressed(input.global->space()) || is_scratch(kernel, input))
      continue;
    for (const Slot& shadow : kernel.slots) {
      if (shadow.role != Slot::Role::InputDerivative || shadow.index != input.index || !shadow.global->has_uses())
        continue;
      found.emplace_back(input.index, input.global->name, dtype_name(shadow.global->contents()->innermost()->scalar));
    }
  }
  return found;
}

bool adds_floats_in_any_order(ir::Module& module) {
  bool is_found = false;
  for (ir::Function* function : module.functions()) {
    function->body().walk([&](ir::Instruction& instruction) {
      is_found |=
          instruction.is(ir::Op::Accumulate) || (instruction.is(ir::Op::AtomicAdd) && instruction.type()->is_float());
    });
  }
  return is_found;
}

void differentiate_unoptimized(ir::Module& module, const PipelineOptions& options) {
  run_passes(module, {"freeze_specialization_constants", "differentiate"}, options);
}

std::string target_of(const std::string& device) {
  return device == "cpu" ? "cpp" : device.starts_with("vulkan") ? "spirv" : device.substr(0, device.find(':'));
}

}  // namespace

template <class Work>
auto Session::with_shader(Work work) {
  std::lock_guard lock(mutex_);
  decltype(work()) result;
  run_on_large_stack([&] { result = work(); });
  return result;
}

Session::Session(const std::string& path, std::string text, SessionOptions options) : options_(std::move(options)) {
  runtime::SlowNotice(path).during(
      "checking", [&] { run_on_large_stack([&] { shader_.emplace(path, std::move(text), options_.shader); }); });
  warnings_ = describe_diagnostics(shader_->warnings());
}

std::string Session::describe(const Root& root) {
  return with_shader([&] {
    if (!root.overload) return describe_entry_point(*shader_->lower_entry_point(root.name, "compute"));
    return describe_function(shader_->lower_function(shader_->find(root.name).at(*root.overload)));
  });
}

std::vector<std::string> Session::function_names() {
  return with_shader([&] {
    std::vector<std::string> names;
    for (const check::FunctionHandle& function : shader_->functions()) names.push_back(function.name);
    return names;
  });
}

std::vector<std::string> Session::kernel_names() {
  return with_shader([&] {
    std::vector<std::string> names;
    for (const check::FunctionHandle& function : shader_->functions()) {
      if (function.stage == "compute" && !function.needs_generic_arguments) names.push_back(function.name);
    }
    return names;
  });
}

std::vector<std::string> Session::find(const std::string& name) {
  return with_shader([&] {
    std::vector<std::string> declarations;
    for (const check::FunctionHandle& function : shader_->find(name)) declarations.push_back(function.signature);
    return declarations;
  });
}

LoweredKernel Session::lower(const Root& root, const KernelRequest& request, const std::string& target,
                             Checking checking) {
  if (root.overload) {
    auto [module, host] = shader_->lower_function(shader_->find(root.name).at(*root.overload), target, checking);
    return {module,
            add_mapped_kernel(*host.function, result_names(host), mapping_for(host, request)),
            request.varied_inputs,
            request.sweeps,
            request.scratch,
            request.by_rows};
  }
  std::shared_ptr<ir::Module> module = shader_->lower_entry_point(root.name, "compute", target, checking);
  std::vector<Slot> slots = differentiate_entry_point(*module, request.mode, request.active_inputs);
  if (!request.varied_inputs.empty()) wrap_in_derivative_call(*module, Mode::Forward);
  return {module, std::move(slots), request.varied_inputs, Sweeps::Backward, request.scratch, request.by_rows};
}

PipelineOptions Session::pipeline_options() const {
  PipelineOptions options;
  if (options_.memory_budget) options.differentiation.memory_budget = *options_.memory_budget;
  return options;
}

BuiltKernel Session::finish(LoweredKernel kernel, bool is_for_gpu) {
  // The GPUs share their options, and the interpreter has the CPU's.
  Target target = is_for_gpu || pipeline_.is_always_for_gpu ? Target::Spirv : Target::Cpp;
  PipelineOptions options = options_for(target, pipeline_options());
  options.makes_updates_atomic = true;
  options.specializations.emplace();
  reach_static_memory(*kernel.module, options);
  store_by_rows(*kernel.module, kernel.slots, kernel.by_rows);
  emulate_textures(*kernel.module, kernel.slots);
  if (!kernel.varied_inputs.empty()) {
    options.differentiation.outer_shadows = add_outer_shadows(*kernel.module, kernel.slots, kernel.varied_inputs);
  }
  for (const Slot& slot : kernel.slots) {
    if (slot.role == Slot::Role::Output) options.differentiation.results.push_back(slot.global);
    if (is_scratch(kernel, slot)) options.differentiation.scratch.push_back(slot.global);
  }
  options.differentiation.bytes_hold_floats = true;
  options.differentiation.may_resume = kernel.sweeps == Sweeps::Saving || kernel.sweeps == Sweeps::Resuming;
  if (pipeline_.level) {
    options.optimization.level = *pipeline_.level;
    run_pipeline(*kernel.module, options);
  } else {
    run_passes(*kernel.module, {"make_updates_atomic"}, options);
    differentiate_unoptimized(*kernel.module, options);
  }
  if (options.differentiation.may_resume) keep_one_sweep(*kernel.module, kernel.slots, kernel.sweeps);
  if (pipeline_.is_always_for_gpu) run_passes(*kernel.module, {"update_in_place"}, options);
  return {.session = shared_from_this(),
          .module = kernel.module,
          .slots = uses_of(*kernel.module, kernel.slots),
          .saved_bytes = saved_bytes(kernel.slots),
          .floats_in_bytes = floats_in_bytes(kernel)};
}

std::unique_ptr<runtime::Program> Session::make_program(const std::shared_ptr<ir::Module>& module,
                                                        const std::string& device,
                                                        const std::shared_ptr<runtime::SlowNotice>& notice) const {
  if (device == "interpreter") return runtime::make_interpreter_program(module, {.bounds = options_.bounds});
  if (device == "cpu") return runtime::make_cpu_program(*module, options_.bounds, options_.is_deterministic, notice);

  if (options_.is_deterministic && adds_floats_in_any_order(*module)) {
    throw runtime::RunError(fmt::format(
        "the device '{}' cannot promise deterministic=True for a kernel that sums across threads; use 'cpu'", device));
  }
  size_t colon = device.find(':');
  std::string which = colon == std::string::npos ? "" : device.substr(colon + 1);
  if (device.starts_with("vulkan")) return runtime::make_vulkan_program(*module, options_.bounds, which);
  return runtime::make_cuda_program(*module, options_.bounds, which.empty() ? 0 : std::stoi(which), notice);
}

void Session::choose_pipeline(PipelineChoice choice) {
  std::lock_guard lock(mutex_);
  pipeline_ = choice;
}

BuiltKernel Session::build(const Root& root, const KernelRequest& request, const std::string& device) {
  std::string_view mode =
      request.varied_inputs.empty() ? mode_names.at(static_cast<size_t>(request.mode)) : "second-order";
  return build_lowered(fmt::format("the {} kernel of {}", mode, root.name), request.mode != Mode::Primal, device,
                       [&](Shader&, const std::string& target) { return lower(root, request, target, checking()); });
}

void Session::use_shader(const std::function<void(Shader&)>& work) {
  with_shader([&] { return work(*shader_), true; });
}

BuiltKernel Session::build_lowered(const std::string& what, bool is_derivative, const std::string& device,
                                   const Lowering& lower) {
  return with_shader([&] {
    auto notice = std::make_shared<runtime::SlowNotice>(fmt::format("{} for {}", what, device));
    BuiltKernel kernel;
    notice->during(is_derivative ? "differentiating and optimising" : "optimising", [&] {
      kernel = finish(lower(*shader_, target_of(device)), device != "cpu" && device != "interpreter");
    });
    notice->during("generating code", [&] { kernel.program = make_program(kernel.module, device, notice); });
    return kernel;
  });
}

BuiltKernel Session::build_for_checking(const Root& root, const KernelRequest& request) {
  return with_shader([&] {
    BuiltKernel kernel = finish(lower(root, request, "interpreter", checking()), false);
    kernel.program = runtime::make_interpreter_program(kernel.module, {options_.bounds, /*floats_as_f64=*/true});
    return kernel;
  });
}

BuiltKernel Session::build_for_tracing(const Root& root, const KernelRequest& request) {
  return with_shader([&] {
    LoweredKernel kernel = lower(root, request, "interpreter", checking());
    PipelineOptions options;
    options.specializations.emplace();
    options.differentiation.keeps_rules = request.mode == Mode::Primal;
    reach_static_memory(*kernel.module, options);
    store_by_rows(*kernel.module, kernel.slots, kernel.by_rows);
    emulate_textures(*kernel.module, kernel.slots);
    differentiate_unoptimized(*kernel.module, options);
    return BuiltKernel{
        .session = shared_from_this(), .module = kernel.module, .slots = uses_of(*kernel.module, kernel.slots)};
  });
}

EmittedKernel Session::emit(const Root& root, const KernelRequest& request, const std::string& target_name,
                            bool has_debug_info) {
  std::optional<Target> target = find_target(target_name);
  if (!target) throw std::invalid_argument(fmt::format("target expects {}, got '{}'", target_names(), target_name));
  return with_shader([&] {
    CheckpointReport report;
    PipelineOptions options = pipeline_options();
    options.differentiation.report = &report;
    auto [module, slots, varied_inputs, sweeps, scratch, by_rows] = lower(root, request, target_name, Checking::Off);
    ensure(varied_inputs.empty() && sweeps == Sweeps::Backward, "only plain first derivatives are emitted");
    // An engine binds real textures, but those have no derivative, and only these two targets have them.
    if (request.mode != Mode::Primal || (target != Target::Spirv && target != Target::Hlsl)) {
      reach_static_memory(*module, options);
      emulate_textures(*module, slots);
    }
    gpu::Options gpu_options = {.entry_name = target == Target::Cuda ? "" : "main", .c_layout = true};
    gpu_options.has_debug_info = has_debug_info;
    gpu::Kernel kernel;
    runtime::SlowNotice notice(fmt::format("{} for {}", root.name, target_name));
    notice.during("optimising and generating code",
                  [&, &lowered = *module] { kernel = compile_for(*target, lowered, options, gpu_options); });
    std::string reflection = is_gpu(*target) ? reflection_json(*target, kernel.interface) : "";
    return EmittedKernel{kernel.code, reflection, report.to_string()};
  });
}

std::string Session::identity(const BuiltKernel& kernel) {
  return with_shader([&] {
    std::string text = fmt::format("{} {}\n", static_cast<int>(options_.bounds), options_.is_deterministic);
    text += ir::print(*kernel.module);
    for (ir::Function* function : kernel.module->functions()) {
      function->body().walk([&](ir::Instruction& instruction) {
        if (instruction.location) text += instruction.location.to_string();
      });
    }
    return text;
  });
}

}  // namespace ombre::python
