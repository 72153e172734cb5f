#pragma once

#include <pybind11/pybind11.h>

namespace ombre::python {

/// Adds what `ombre.slangtorch` needs to the native module.
void define_slangtorch(pybind11::module_& module);

}  // namespace ombre::python
