#pragma once

#include <cstdint>

namespace ombre {

/// How the source says that a matrix lies in memory. The numbers are those of the fourth argument of `matrix`.
enum class MatrixOrder : uint8_t { Unspecified, Rows, Columns };

}  // namespace ombre
