// `__target_switch`, `__intrinsic_asm` and `__requirePrelude`, for the module's target.
#pragma once

#include <string>
#include <string_view>

#include "lower/context.h"

namespace ombre::lower {

/// `cases` is like "cuda;hlsl cpp;default". Gives the number of the one to take, and fails if there is none.
size_t choose_target_case(const ir::Module& module, std::string_view cases, Location location);

void add_foreign_declaration(Context& context, std::string code, Location location);

/// Runs `code`, an expression in which `$0`, `$1`... are the parameters of `function`, and gives its value.
ir::Value* call_foreign_code(Context& context, ir::Builder& builder, const typed::Function& function,
                             ir::ArrayRef<Place> parameters, const std::string& code);

}  // namespace ombre::lower
