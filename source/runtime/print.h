#pragma once

#include <string>
#include <string_view>

#include "ir/evaluate.h"

namespace ombre::runtime {

/// What `printf` writes. Each value is converted to the kind that its directive asks for, so no format is unsafe.
/// A directive that is unknown, or has no value left, stays as text.
std::string format_print(std::string_view format, ir::ArrayRef<ir::Scalar> values);

}  // namespace ombre::runtime
