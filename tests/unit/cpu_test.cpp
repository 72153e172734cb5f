#include <doctest/doctest.h>

#include <cstdlib>

#include "compiler/pipeline.h"
#include "random_kernel.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

using namespace ir;

TEST_CASE("SIMD lanes agree with the interpreter on random programs") {
  const char* setting = std::getenv("OMBRE_RANDOM_PROGRAMS");
  for (uint32_t seed = 0, count = setting ? std::atoi(setting) : 6; seed < count; ++seed) {
    CAPTURE(seed);
    auto original = std::make_shared<Module>();
    Module compiled;
    test::write_random_kernel(*original, seed);
    test::write_random_kernel(compiled, seed);
    run_pipeline(compiled, {.optimization = {.level = seed % 4 < 2 ? 2 : 0}});
    REQUIRE(test::run_random_kernel(*runtime::make_cpu_program(compiled, runtime::Bounds::Zero)) ==
            test::run_random_kernel(*runtime::make_interpreter_program(original, {.bounds = runtime::Bounds::Zero})));
  }
}

}  // namespace
}  // namespace ombre
