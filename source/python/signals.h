#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace ombre::python {

/// Runs Python's signal handlers, and throws what they raise. Only the main thread has any.
inline void handle_signals() {
  if (gettid() != getpid()) return;
  pybind11::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

}  // namespace ombre::python
