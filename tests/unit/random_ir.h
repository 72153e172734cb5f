#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace ombre::test {

/// From zero on, unless OMBRE_RANDOM_SEED gives another start or OMBRE_RANDOM_PROGRAMS another count.
std::vector<uint32_t> random_seeds(uint32_t usual_count);

/// Fills `module` with lowered code whose function "main" takes two numbers and gives a checksum of all that it
/// computed. It has early exits, nested aggregates, pointers and calls. With i32 numbers it also has memory, and
/// handles that are chosen at run time. With f64 numbers it is differentiable, and its indices are in range.
ir::Function& write_random_program(ir::Module& module, uint32_t seed, ScalarKind numbers = ScalarKind::I32);

}  // namespace ombre::test
