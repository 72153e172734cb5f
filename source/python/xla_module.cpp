#include "python/xla_module.h"

#include <pybind11/stl.h>

#include "python/session.h"
#include "python/xla_launch.h"

namespace ombre::python {
namespace {

namespace py = pybind11;

/// An argument is bytes, or the fields of an `XlaArray`.
void add_launch(const std::string& key, const py::dict& programs, const py::list& arguments,
                std::array<uint32_t, 3> groups) {
  XlaLaunch launch = {.groups = groups};
  for (auto [ordinal, kernel] : programs)
    launch.programs[ordinal.cast<int32_t>()] = kernel.cast<BuiltKernel&>().program.get();
  for (py::handle argument : arguments) {
    if (py::isinstance<py::bytes>(argument)) {
      launch.arguments.emplace_back(argument.cast<std::string>());
    } else {
      auto [index, item_bytes, is_uniform] = argument.cast<std::tuple<size_t, size_t, bool>>();
      launch.arguments.emplace_back(XlaArray{index, item_bytes, is_uniform});
    }
  }
  if (!add_xla_launch(key, std::move(launch))) return;
  for (auto [ordinal, kernel] : programs) kernel.inc_ref();  // for good, even while Python shuts down
}

py::capsule handler_capsule(const std::string& ffi_header, const std::string& platform) {
  return py::capsule(xla_handler(ffi_header, platform));
}

py::bytes kernel_identity(const BuiltKernel& kernel) {
  std::string identity;
  {
    py::gil_scoped_release released;
    identity = kernel.session->identity(kernel);
  }
  return identity;
}

}  // namespace

void define_xla_functions(py::module_& module) {
  module.def("add_xla_launch", add_launch);
  module.def("xla_handler", handler_capsule);
  module.def("kernel_identity", kernel_identity);
}

}  // namespace ombre::python
