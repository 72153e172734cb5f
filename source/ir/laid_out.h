// Only a field can give matrices a layout of their own. So memory that holds bare matrices, or arrays of them, in
// another layout than the module's wraps each item in a struct of one field. Hosts see through that struct.
#pragma once

#include <string_view>

#include "ir/type.h"

namespace ombre::ir {

inline constexpr std::string_view laid_out_field_name = "__matrices";

/// Whether it is a matrix, or an array of them to any depth.
inline bool is_matrices(const Type* type) {
  return type->is_matrix || (type->is_array() && is_matrices(type->element));
}

/// Wraps `item` if it is matrices and there is a `layout`.
inline const Type* laid_out(Types& types, const Type* item, std::optional<MatrixLayout> layout) {
  if (!layout || !is_matrices(item)) return item;
  return types.structure(*layout == MatrixLayout::RowMajor ? "Rows" : "Columns",
                         {{std::string(laid_out_field_name), item, item->innermost()->is_float(), layout}});
}

/// The field of a struct that `laid_out` made; else null.
inline const Field* laid_out_field(const Type* type) {
  return type->fields.size() == 1 && type->fields[0].name == laid_out_field_name ? &type->fields[0] : nullptr;
}

}  // namespace ombre::ir
