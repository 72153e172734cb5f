#pragma once

#include <string>

#include "ir/module.h"

namespace ombre::ir {

/// The text form, which docs/ir.md describes and `parse` reads back. It keeps everything but source locations.
/// Broken IR prints too, so that it can be looked at.
std::string print(Module& module);
/// With "<--" after `marked`, if that is inside.
std::string print(Function& function, const Instruction* marked = nullptr);
std::string print(const Type* type);
std::string print(const Constant* constant);

}  // namespace ombre::ir
