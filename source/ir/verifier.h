#pragma once

#include <optional>
#include <string>

#include "ir/module.h"

namespace ombre::ir {

/// A broken rule of the IR, and where it is.
struct Violation {
  std::string message;
  Location location;
  Function* function = nullptr;
  const Instruction* instruction = nullptr;
};

/// Checks types, structure, that definitions dominate uses, use lists, that nothing is recursive, and the promises of
/// the module's `Form`. Takes linear time.
std::optional<Violation> find_violation(Module& module);

/// Throws an `InternalError` that shows the first violation in the text of its function.
void verify(Module& module);

}  // namespace ombre::ir
