#pragma once

#include <string>

#include "base/diagnostics.h"
#include "compiler/shader.h"

// What the package needs to know about a shader, as JSON. ombre/_types.py and ombre/_signature.py read it.

namespace ombre::python {

/// A list, each entry with the fields of `ombre.Diagnostic`.
std::string describe_diagnostics(const std::vector<Diagnostic>& diagnostics);

/// Its parameters, globals and results, and the custom derivatives that it reaches. Fails if the host cannot call it.
std::string describe_function(const LoweredFunction& function);

/// The same, where all that the host supplies is a global; and its group size.
std::string describe_entry_point(ir::Module& module);

/// A name for each result: "result" for the return value, then those of the `out` and `inout` parameters.
std::vector<std::string> result_names(const HostFunction& function);

}  // namespace ombre::python
