#pragma once

#include <string>

#include "lower/context.h"
#include "lower/place.h"

namespace ombre::lower {

/// Does what the prelude's `__intrinsic_op(name)` stands for: the op of that name, or one of the few special forms
/// that prelude/README.md lists. `text` is the value of a string argument.
Place lower_intrinsic(Context& context, ir::Builder& builder, const typed::Function& intrinsic,
                      ir::ArrayRef<Place> arguments, const std::string& text = {});

}  // namespace ombre::lower
