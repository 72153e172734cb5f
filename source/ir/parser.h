#pragma once

#include <memory>

#include "ir/module.h"

namespace ombre::ir {

/// Reads the text form (docs/ir.md) and verifies it. Throws a `CompileError` at the first fault.
/// Locations point into `file`, which must outlive the module.
std::unique_ptr<Module> parse(const SourceFile& file);

}  // namespace ombre::ir
