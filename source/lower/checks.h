// Checks of what Slang leaves undefined. Each gives back the value that it guards, and adds nothing unless the module
// `has_checks`. An access to an array or a buffer needs none of these, since every target checks its path.
#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace ombre::lower {

/// The `result` of `div` or `rem`, of any shape. Only integers are checked: for a zero divisor, and for an overflow.
ir::Value* check_division(ir::Builder& builder, ir::Value* result, ir::Value* dividend, ir::Value* divisor);

/// An `index` that was converted from `wide`, an integer or a float that must be in its range. They may be vectors.
ir::Value* check_narrowed_index(ir::Builder& builder, ir::Value* index, ir::Value* wide);

/// The `sum` of a pointer's u32 `position` and an `offset` of any integer type, which must not wrap into the buffer.
ir::Value* check_pointer_offset(ir::Builder& builder, ir::Value* sum, ir::Value* position, ir::Value* offset);

/// `alignment` is a power of two, or zero for none.
ir::Value* check_alignment(ir::Builder& builder, ir::Value* address, ir::Value* alignment);

/// The `offset` of the element of a tensor at `indices`, which is `width` scalars long.
///
/// Axes that get no index are taken at zero, as in slangtorch, and an axis that the tensor lacks has the length one.
ir::Value* check_tensor_indices(ir::Builder& builder, ir::Value* offset, ir::Value* view, const ir::Values& indices,
                                uint32_t width);

/// The size or the stride of an `axis`, which the tensor must have.
ir::Value* check_tensor_axis(ir::Builder& builder, ir::Value* answer, ir::Value* axis, ir::Value* axis_count);

}  // namespace ombre::lower
