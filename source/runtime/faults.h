#pragma once

#include <cstdint>
#include <string>

#include "ir/checks.h"
#include "runtime/program.h"

namespace ombre::runtime {

/// Ends a run at a failed check or a bad index. `prefix` names the place in the source, and ends in ": ".
[[noreturn]] inline void throw_fault(const std::string& prefix, const ir::Fault& fault, uint32_t first,
                                     uint32_t second) {
  std::string message = prefix + fault.describe(first, second);
  if (fault.kind == ir::Fault::Kind::Other) throw RunError(message);
  throw IndexError(message);
}

}  // namespace ombre::runtime
