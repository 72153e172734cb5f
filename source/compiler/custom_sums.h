#pragma once

#include "check/typed_tree.h"

namespace ombre {

/// Backward derivatives add field by field, and call no `dadd`. This tries each `dadd` of the user's on a few numbers,
/// and clears `Type::custom_sum` where it does the same. A derivative through any other such type is an error.
void forget_plain_sums(typed::Program& program);

}  // namespace ombre
