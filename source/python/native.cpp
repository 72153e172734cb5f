// The module ombre._native. It only carries values across; ombre/_native.pyi gives its interface.

#include <dlpack/dlpack.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "python/block_pool.h"
#include "python/describe.h"
#include "python/diagnose.h"
#include "python/session.h"
#include "python/signals.h"
#include "python/slangtorch.h"
#include "python/xla_module.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/interruption.h"

namespace ombre::python {
namespace {

namespace py = pybind11;

using Groups = std::array<uint32_t, 3>;
using RootFields = std::pair<std::string, std::optional<size_t>>;
using RequestFields =
    std::tuple<int, std::vector<bool>, uint32_t, std::vector<uint32_t>, std::vector<bool>, std::vector<bool>,
               std::vector<uint32_t>, std::vector<bool>, int, std::vector<uint32_t>, std::vector<uint32_t>>;

Root to_root(const RootFields& fields) { return {fields.first, fields.second}; }

KernelRequest to_request(const RequestFields& fields) {
  const auto& [mode, given, rank, axes, active_inputs, active_outputs, repeated_axes, varied_inputs, sweeps, scratch,
               by_rows] = fields;
  return {
      static_cast<Mode>(mode),     given,   rank,   axes, active_inputs, active_outputs, repeated_axes, varied_inputs,
      static_cast<Sweeps>(sweeps), scratch, by_rows};
}

/// Messages quote the source, which need not be valid UTF-8.
py::str to_text(std::string_view text) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

void translate_exception(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const CompileError& error) {
    py::module_ errors = py::module_::import("ombre._errors");
    py::object diagnostics = errors.attr("read_diagnostics")(describe_diagnostics(error.diagnostics()));
    py::set_error(errors.attr("CompileError"), errors.attr("CompileError")(diagnostics));
  } catch (const runtime::IndexError& error) {
    py::set_error(PyExc_IndexError, to_text(error.what()));
  } catch (const runtime::RunError& error) {
    py::set_error(PyExc_RuntimeError, to_text(error.what()));
  } catch (const std::out_of_range& error) {  // pybind11 would make it an IndexError, which means the shader's
    py::set_error(PyExc_RuntimeError, InternalError(error.what()).what());
  }
}

/// The memory of Python's arrays, which cannot be freed or resized while this lives.
class HeldArguments {
 public:
  explicit HeldArguments(size_t count) { views_.reserve(count); }
  HeldArguments(const HeldArguments&) = delete;
  ~HeldArguments() {
    for (Py_buffer& view : views_) PyBuffer_Release(&view);
  }

  runtime::Argument hold(py::handle array) {
    Py_buffer& view = views_.emplace_back();
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_SIMPLE) != 0) throw py::error_already_set();
    return {view.buf, static_cast<size_t>(view.len)};
  }

 private:
  std::vector<Py_buffer> views_;
};

void run(BuiltKernel& kernel, const py::list& arrays, Groups groups) {
  HeldArguments held(arrays.size());
  std::vector<runtime::Argument> arguments;
  for (py::handle array : arrays) arguments.push_back(held.hold(array));
  runtime::InterruptionCheck check(handle_signals);
  py::gil_scoped_release released;
  kernel.program->run(arguments, groups);
}

std::string ask(BuiltKernel& kernel, const py::list& arrays, const std::string& question, const std::string& mask) {
  HeldArguments held(arrays.size());
  std::vector<runtime::Argument> arguments;
  for (py::handle array : arrays) arguments.push_back(held.hold(array));
  py::gil_scoped_release released;
  return diagnose(kernel, arguments, question, mask);
}

/// An argument on the device is a pair of its address and its size.
void run_on_stream(BuiltKernel& kernel, const py::list& arrays, Groups groups, uintptr_t stream) {
  HeldArguments held(arrays.size());
  std::vector<runtime::Argument> arguments;
  auto is_on_device = std::make_unique<bool[]>(arrays.size());
  for (py::handle array : arrays) {
    if (!py::isinstance<py::tuple>(array)) {
      arguments.push_back(held.hold(array));
      continue;
    }
    auto [address, bytes] = array.cast<std::pair<uintptr_t, size_t>>();
    is_on_device[arguments.size()] = true;
    arguments.push_back({reinterpret_cast<void*>(address), bytes});
  }
  py::gil_scoped_release released;
  auto& program = dynamic_cast<runtime::CudaProgram&>(*kernel.program);
  program.run_on_stream(arguments, {is_on_device.get(), arguments.size()}, groups, stream);
}

py::list list_slots(const BuiltKernel& kernel) {
  py::list slots;
  for (const SlotUse& slot : kernel.slots) {
    slots.append(py::make_tuple(static_cast<int>(slot.role), slot.index, slot.is_used, slot.is_written));
  }
  return slots;
}

/// The capsule stays unconsumed: the caller keeps the array itself alive.
py::tuple read_dlpack(const py::capsule& capsule) {
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (!managed) throw py::error_already_set();
  const DLTensor& tensor = managed->dl_tensor;
  std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  bool is_contiguous = true;
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; tensor.strides && axis >= 0; stride *= shape[axis--]) {
    is_contiguous &= shape[axis] == 1 || tensor.strides[axis] == stride;
  }
  uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  return py::make_tuple(address, shape, tensor.dtype.code, tensor.dtype.bits, is_contiguous);
}

std::shared_ptr<Session> load(const std::string& path, std::string text, std::map<std::string, std::string> defines,
                              std::vector<std::string> include_dirs, bool is_column_major, bool ignores_bad_indices,
                              std::optional<uint32_t> memory_budget, bool is_deterministic) {
  ir::MatrixLayout layout = is_column_major ? ir::MatrixLayout::ColumnMajor : ir::MatrixLayout::RowMajor;
  SessionOptions options = {.shader = {std::move(defines), std::move(include_dirs), layout},
                            .bounds = ignores_bad_indices ? runtime::Bounds::Zero : runtime::Bounds::Error,
                            .memory_budget = memory_budget,
                            .is_deterministic = is_deterministic};
  return std::make_shared<Session>(path, std::move(text), std::move(options));
}

py::tuple emit(Session& session, const RootFields& root, const RequestFields& request, const std::string& target,
               bool has_debug_info) {
  EmittedKernel kernel;
  {
    py::gil_scoped_release released;
    kernel = session.emit(to_root(root), to_request(request), target, has_debug_info);
  }
  return py::make_tuple(py::bytes(kernel.code), kernel.reflection, to_text(kernel.checkpoint_report));
}

std::string describe(Session& session, const RootFields& root) { return session.describe(to_root(root)); }

void choose_pipeline(Session& session, std::optional<int> level, bool is_always_for_gpu) {
  session.choose_pipeline({level, is_always_for_gpu});
}

BuiltKernel build(Session& session, const RootFields& root, const RequestFields& request, const std::string& device) {
  return session.build(to_root(root), to_request(request), device);
}

BuiltKernel build_for_checking(Session& session, const RootFields& root, const RequestFields& request) {
  return session.build_for_checking(to_root(root), to_request(request));
}

BuiltKernel build_for_tracing(Session& session, const RootFields& root, const RequestFields& request) {
  return session.build_for_tracing(to_root(root), to_request(request));
}

py::buffer_info block_buffer(Block& block) {
  return {static_cast<uint8_t*>(block.data()), static_cast<py::ssize_t>(block.bytes())};
}

void define_module(py::module_& module) {
  py::call_guard<py::gil_scoped_release> without_gil;
  py::register_local_exception_translator(translate_exception);
  module.attr("__version__") = OMBRE_VERSION;

  py::class_<Block>(module, "Block", py::buffer_protocol()).def(py::init<size_t>()).def_buffer(block_buffer);
  py::class_<BuiltKernel>(module, "Program")
      .def("slots", list_slots)
      .def_readonly("saved_bytes", &BuiltKernel::saved_bytes)
      .def_readonly("floats_in_bytes", &BuiltKernel::floats_in_bytes)
      .def("run", run)
      .def("diagnose", ask)
      .def("run_on_stream", run_on_stream);
  py::class_<Session, std::shared_ptr<Session>>(module, "Session")
      .def("warnings", &Session::warnings)
      .def("function_names", &Session::function_names, without_gil)
      .def("kernel_names", &Session::kernel_names, without_gil)
      .def("find", &Session::find, without_gil)
      .def("describe", describe, without_gil)
      .def("choose_pipeline", choose_pipeline, without_gil)
      .def("build", build, without_gil)
      .def("build_for_checking", build_for_checking, without_gil)
      .def("build_for_tracing", build_for_tracing, without_gil)
      .def("emit", emit);
  module.def("load", load, without_gil);
  module.def("read_dlpack", read_dlpack);
  define_slangtorch(module);
  define_xla_functions(module);
}

}  // namespace
}  // namespace ombre::python

PYBIND11_MODULE(_native, module) { ombre::python::define_module(module); }
