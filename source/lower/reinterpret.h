#pragma once

#include "ir/builder.h"

namespace ombre::lower {

struct ByteCast {
  /// The sizes must then be equal, and matrices go by rows.
  bool is_bit_cast = false;
  /// For bare matrices whose layout is not the module's.
  std::optional<ir::MatrixLayout> from_order;
  std::optional<ir::MatrixLayout> to_order;
};

/// The value of `type` that has the same bytes in C layout, cut short or padded with zeros.
/// Fails if `must_keep_size` and the sizes differ.
ir::Value* reinterpret(ir::Builder& builder, ir::Value* value, const ir::Type* type, const ByteCast& cast);

/// Whether C would pad `type`, between its fields or at its end.
bool has_gaps(const ir::Type* type);
/// For each of the `words` that hold a `type`, a bit for each byte that belongs to one of its scalars.
ir::Value* used_bytes(ir::Module& module, const ir::Type* type, const ir::Type* words);

}  // namespace ombre::lower
