#pragma once

#include "base/scalar_kind.h"

namespace ombre {

/// As NumPy and slangc's reflection both spell it.
constexpr const char* dtype_name(ScalarKind kind) {
  constexpr const char* names[] = {"bool",   "int8",   "int16",  "int32",   "int64",   "uint8",
                                   "uint16", "uint32", "uint64", "float16", "float32", "float64"};
  return names[static_cast<int>(kind)];
}

}  // namespace ombre
