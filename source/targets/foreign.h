// What the targets that write text share in printing the `foreign` ops.
#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// The op's text, with `values` in place of `$0`, `$1`...
std::string fill_foreign_text(const ir::Instruction& foreign, const std::vector<std::string>& values);

/// What must stand at the top of the file.
std::string foreign_declarations(const ir::Module& module);

}  // namespace ombre
