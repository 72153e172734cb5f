#pragma once

#include "ir/builder.h"

namespace ombre::lower {

/// The value of `type` that has the same bytes in C layout, cut short or padded with zeros.
/// Fails if `must_keep_size` and the sizes differ.
ir::Value* reinterpret(ir::Builder& builder, ir::Value* value, const ir::Type* type, bool must_keep_size);

}  // namespace ombre::lower
