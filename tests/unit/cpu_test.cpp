#include <doctest/doctest.h>

#include <cstdlib>

#include "compiler/pipeline.h"
#include "ir/builder.h"
#include "random_ir.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

using namespace ir;

/// Maps a random function over elements. Its first argument varies, and its second does so for odd seeds.
void write_random_kernel(Module& module, uint32_t seed) {
  test::write_random_program(module, seed);
  Function& main = **llvm::find_if(module.functions(), [](Function* function) { return function->name == "main"; });
  Global* results = module.add_global("results", Space::RWBuffer, module.types.unsized(module.types.i32()));
  module.entry.element_count = module.add_global("count", Space::Uniform, module.types.u32());
  module.entry.function = &module.add_function("kernel");
  Builder builder(module.entry.function->body());
  Value* index = builder.value(Op::ElementIndex, module.types.u32());
  Value* first = builder.convert(index, ScalarKind::I32);
  Value* second = builder.convert(builder.read(module.entry.element_count), ScalarKind::I32);
  if (seed % 2) second = builder.sub(module.i32(7), first);
  builder.write(results, builder.call(main, {first, second}).result(), {index});
  builder.yield();
}

std::vector<int32_t> run(runtime::Program& program) {
  uint32_t count = 21;
  std::vector<int32_t> results(count);
  program.run(std::array<runtime::Argument, 2>{{{results.data(), count * sizeof(int32_t)}, {&count, sizeof count}}},
              {});
  return results;
}

TEST_CASE("SIMD lanes agree with the interpreter on random programs") {
  const char* setting = std::getenv("OMBRE_RANDOM_PROGRAMS");
  for (uint32_t seed = 0, count = setting ? std::atoi(setting) : 6; seed < count; ++seed) {
    CAPTURE(seed);
    auto original = std::make_shared<Module>();
    Module compiled;
    write_random_kernel(*original, seed);
    write_random_kernel(compiled, seed);
    run_pipeline(compiled, {.optimization = {.level = seed % 4 < 2 ? 2 : 0}});
    REQUIRE(run(*runtime::make_cpu_program(compiled, runtime::Bounds::Zero)) ==
            run(*runtime::make_interpreter_program(original, {.bounds = runtime::Bounds::Zero})));
  }
}

}  // namespace
}  // namespace ombre
