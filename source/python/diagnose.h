#pragma once

#include <span>
#include <string>

#include "python/session.h"

namespace ombre::python {

/// Puts a question to runtime/diagnosis, about a run of a kernel from `Session::build_for_tracing`. The question and
/// the answer are JSON; see ombre/_trace.py. `mask` is that of the question's inputs.
std::string diagnose(const BuiltKernel& kernel, std::span<const runtime::Argument> arguments,
                     const std::string& question, const std::string& mask);

}  // namespace ombre::python
