#pragma once

#include "random_ir.h"
#include "runtime/program.h"

namespace ombre::test {

/// Maps a random function over elements. Its first argument varies, and its second does so for odd seeds.
void write_random_kernel(ir::Module& module, uint32_t seed);
std::vector<int32_t> run_random_kernel(runtime::Program& program);

}  // namespace ombre::test
