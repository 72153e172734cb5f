#pragma once

#include <cstdint>

namespace ombre {

/// The scalar types, which the language and the IR share.
enum class ScalarKind : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64 };

constexpr bool is_float(ScalarKind kind) { return kind >= ScalarKind::F16; }
constexpr bool is_signed(ScalarKind kind) { return kind >= ScalarKind::I8 && kind <= ScalarKind::I64; }
constexpr bool is_unsigned(ScalarKind kind) { return kind >= ScalarKind::U8 && kind <= ScalarKind::U64; }
constexpr bool is_integer(ScalarKind kind) { return is_signed(kind) || is_unsigned(kind); }

/// A `bool` takes four bytes in buffers, as on every GPU.
constexpr uint32_t byte_size(ScalarKind kind) {
  constexpr uint32_t sizes[] = {4, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
  return sizes[static_cast<int>(kind)];
}

}  // namespace ombre
