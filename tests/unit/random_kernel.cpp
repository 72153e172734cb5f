#include "random_kernel.h"

#include "ir/builder.h"

namespace ombre::test {

using namespace ir;

void write_random_kernel(Module& module, uint32_t seed) {
  write_random_program(module, seed);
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

std::vector<int32_t> run_random_kernel(runtime::Program& program) {
  uint32_t count = 21;
  std::vector<int32_t> results(count);
  program.run(std::array<runtime::Argument, 2>{{{results.data(), count * sizeof(int32_t)}, {&count, sizeof count}}},
              {});
  return results;
}

}  // namespace ombre::test
