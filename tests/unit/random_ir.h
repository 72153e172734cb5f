#pragma once

#include <cstdint>

#include "ir/module.h"

namespace ombre::test {

/// Fills `module` with lowered code whose function "main" takes two i32 and gives a checksum of all that it computed.
/// It has early exits, nested aggregates, pointers, handles that are chosen at run time, and calls.
void write_random_program(ir::Module& module, uint32_t seed);

}  // namespace ombre::test
