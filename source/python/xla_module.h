#pragma once

#include <pybind11/pybind11.h>

namespace ombre::python {

/// Adds the functions of xla_launch.h to ombre._native.
void define_xla_functions(pybind11::module_& module);

}  // namespace ombre::python
