#include "python/slangtorch.h"

#include <pybind11/stl.h>

#include <nlohmann/json.hpp>

#include "compiler/dtype_name.h"
#include "lower/pointers.h"
#include "lower/torch_roots.h"
#include "python/session.h"
#include "python/signals.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/interruption.h"

namespace ombre::python {
namespace {

namespace py = pybind11;
using nlohmann::json;
using typed::TypeKind;

/// Each scalar of a launch's arguments has a slot of this size.
constexpr size_t scalar_slot_bytes = 8;

/// ombre/slangtorch/_values.py reads this.
json describe_torch_type(const typed::Type& type) {
  if (type.kind == TypeKind::Scalar) return {{"kind", "scalar"}, {"dtype", dtype_name(type.scalar)}};
  if (type.is_numeric() || type.kind == TypeKind::Array)
    return {{"kind", "sequence"}, {"length", type.length}, {"element", describe_torch_type(*type.element)}};
  if (type.kind != TypeKind::Struct) return {{"kind", "unsupported"}, {"name", type.name}};
  if (lower::is_tensor_view(type)) {
    const typed::Type& element = *type.fields[lower::TensorData].type->element;
    return {{"kind", "tensor"}, {"dtype", dtype_name(element.scalar)}, {"width", std::max(element.length, 1u)}};
  }
  if (type.name.starts_with("TorchTensor<")) return describe_torch_type(*type.fields.front().type);
  json fields = json::array();
  for (const typed::Field& field : type.fields) fields.push_back({field.name, describe_torch_type(*field.type)});
  const typed::Attribute* exported = type.annotations.find("pyexport");
  return {{"kind", "struct"}, {"name", exported ? exported->text(0) : type.name}, {"fields", fields}};
}

std::string to_json_text(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

/// The kernels and `[TorchEntryPoint]` functions of one shader. Python knows each by a number.
class TorchShader {
 public:
  explicit TorchShader(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  /// Lists the functions that Python may call.
  std::string describe() {
    json functions = json::array();
    session_->use_shader([&](Shader& shader) {
      for (const check::FunctionHandle& handle : shader.functions_marked({"TorchEntryPoint", "CudaKernel"})) {
        if (handle.needs_generic_arguments) continue;
        const typed::Program& program = *programs_.emplace_back(shader.instantiate(handle));
        functions.push_back(add_function(program, *program.root));
      }
    });
    return to_json_text(functions);
  }

  BuiltKernel build_kernel(size_t number, const lower::LaunchShape& shape, const std::string& device) {
    return build(number, shape.call != ir::Op::Call, device, [&](ir::Module& module) {
      return lower::lower_launch(*functions_.at(number).first, *functions_.at(number).second, shape, module);
    });
  }

  /// Also describes the commands that it may give.
  std::pair<BuiltKernel, std::string> build_entry_point(size_t number) {
    json described = json::array();
    BuiltKernel kernel = build(number, false, "interpreter", [&](ir::Module& module) {
      const typed::Program& program = *functions_.at(number).first;
      std::vector<lower::HostCommand> commands;
      lower::TorchGlobals globals = lower::lower_torch_entry_point(program, commands, module);
      for (const lower::HostCommand& command : commands) {
        json operands = json::array();
        for (const typed::Type* type : command.operands) operands.push_back(describe_torch_type(*type));
        described.push_back({command.what, operands, command.kernel ? add_function(program, *command.kernel) : json()});
      }
      return globals;
    });
    return {std::move(kernel), to_json_text(described)};
  }

 private:
  json add_function(const typed::Program& program, const typed::Function& function) {
    json parameters = json::array();
    for (const typed::Variable* parameter : function.parameters)
      parameters.push_back({parameter->name, describe_torch_type(*parameter->type)});
    functions_.emplace_back(&program, &function);
    return {{"number", functions_.size() - 1},
            {"name", function.name},
            {"parameters", parameters},
            {"runs_on_host", function.annotations.find("torchentrypoint") != nullptr}};
  }

  /// The inputs are numbered with the buffers first.
  BuiltKernel build(size_t number, bool is_derivative, const std::string& device,
                    const std::function<lower::TorchGlobals(ir::Module&)>& lower) {
    std::string name;
    session_->use_shader([&](Shader&) { name = functions_.at(number).second->name; });
    return session_->build_lowered(
        "the kernel " + name, is_derivative, device, [&](Shader& shader, const std::string& target) {
          LoweredKernel kernel{shader.new_module(target, session_->checking())};
          lower::TorchGlobals globals = lower(*kernel.module);
          llvm::append_range(globals.buffers, globals.scalars);
          for (ir::Global* global : globals.buffers)
            kernel.slots.push_back({global, Slot::Role::Input, static_cast<uint32_t>(kernel.slots.size())});
          return kernel;
        });
  }

  /// Its lock guards the rest.
  std::shared_ptr<Session> session_;
  std::vector<std::unique_ptr<typed::Program>> programs_;
  std::vector<std::pair<const typed::Program*, const typed::Function*>> functions_;
};

using TensorFields = std::tuple<std::optional<uint32_t>, std::optional<uint32_t>, uint32_t>;

BuiltKernel build_torch_kernel(TorchShader& shader, size_t number, size_t mode, std::array<uint32_t, 3> block_size,
                               const std::vector<TensorFields>& tensors, const std::string& device) {
  constexpr std::array calls = {ir::Op::Call, ir::Op::ForwardCall, ir::Op::BackwardCall};
  lower::LaunchShape shape{calls.at(mode), block_size};
  for (const auto& [buffer, unit_axis, axis_count] : tensors) shape.tensors.push_back({buffer, unit_axis, axis_count});
  return shader.build_kernel(number, shape, device);
}

/// Each buffer is an address and a size. They are on the device if there is a `stream`.
void launch_raw(BuiltKernel& kernel, const std::vector<std::pair<uintptr_t, size_t>>& buffers, std::string scalars,
                std::array<uint32_t, 3> grid, std::optional<uintptr_t> stream) {
  ensure(buffers.size() + scalars.size() / scalar_slot_bytes == kernel.slots.size(), "a launch has all its arguments");
  std::vector<runtime::Argument> arguments;
  const auto is_on_device = std::make_unique<bool[]>(kernel.slots.size());
  for (const SlotUse& slot : kernel.slots) {
    is_on_device[arguments.size()] = slot.index < buffers.size();
    if (slot.index < buffers.size()) {
      arguments.push_back({reinterpret_cast<void*>(buffers[slot.index].first), buffers[slot.index].second});
    } else {
      arguments.push_back({&scalars[(slot.index - buffers.size()) * scalar_slot_bytes], scalar_slot_bytes});
    }
  }
  const runtime::InterruptionCheck check(handle_signals);
  const py::gil_scoped_release released;
  if (!stream) return kernel.program->run(arguments, grid);
  auto& program = dynamic_cast<runtime::CudaProgram&>(*kernel.program);
  program.run_on_stream(arguments, {is_on_device.get(), arguments.size()}, grid, *stream);
}

}  // namespace

void define_slangtorch(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<TorchShader>(module, "TorchShader")
      .def(py::init<std::shared_ptr<Session>>())
      .def("describe", &TorchShader::describe, without_gil)
      .def("build_kernel", build_torch_kernel, without_gil)
      .def("build_entry_point", &TorchShader::build_entry_point, without_gil);
  module.def("launch_raw", launch_raw);
}

}  // namespace ombre::python
