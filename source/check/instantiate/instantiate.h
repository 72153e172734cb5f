// Turns a checked function and all that it reaches into the typed tree, one instance at a time.
#pragma once

#include <memory>

#include "check/checker.h"

namespace ombre::check {

/// `root` has all its generic arguments. Throws `CompileError` for the faults that only an instance shows.
std::unique_ptr<typed::Program> instantiate(Checker& c, const Callee& root);

}  // namespace ombre::check
