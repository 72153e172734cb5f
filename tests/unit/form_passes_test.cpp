#include <doctest/doctest.h>

#include "ir/builder.h"
#include "ir/verifier.h"
#include "passes/eliminate_addresses.h"
#include "passes/expand_copies.h"
#include "passes/optimize.h"
#include "passes/remove_early_exits.h"
#include "passes/resolve_memory.h"
#include "passes/split_structs.h"
#include "passes/update_in_place.h"
#include "random_ir.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

using namespace ir;

std::vector<int64_t> checksums(Module& module) {
  Function& main = **llvm::find_if(module.functions(), [](Function* function) { return function->name == "main"; });
  std::vector<int64_t> results;
  for (int input : {0, 3, 5, 14}) {
    auto given =
        runtime::interpret(main, {module.i32(input), module.i32(7 - input)}, {.bounds = runtime::Bounds::Zero});
    results.push_back(given.front()->as_integer());
  }
  return results;
}

size_t depth_of(Region& region) {
  size_t deepest = 0;
  for (const Instruction& instruction : region) {
    for (Region* inner : instruction.regions()) deepest = std::max(deepest, depth_of(*inner) + 1);
  }
  return deepest;
}

TEST_CASE("each pass from form to form keeps the results of random programs") {
  for (uint32_t seed : test::random_seeds(20)) {
    CAPTURE(seed);
    Module module;
    test::write_random_program(module, seed);
    std::vector<int64_t> expected = checksums(module);
    auto check = [&](std::string pass, bool (*run)(Module&)) {
      CAPTURE(pass);
      run(module);
      verify(module);
      REQUIRE(checksums(module) == expected);
    };
    check("remove_early_exits", remove_early_exits);
    check("eliminate_addresses", eliminate_addresses);
    check("split_structs", split_structs);
    check("resolve_memory", resolve_memory);
    if (seed % 2) check("optimize", [](Module& module) { return optimize(module); });
    module.form = Form::Differentiated;
    check("update_in_place", update_in_place);
    check("expand_copies", expand_copies);
  }
}

TEST_CASE("a thousand early returns in a row nest only a few levels deep") {
  Module module;
  const Type* i32 = module.types.i32();
  Function& function = module.add_function("find", {i32}, {i32});
  Builder outside(function.body());
  Value* result = outside.variable(i32);
  Region& body = outside.create(Op::Scope, {}).add_region();
  Value* label = body.add_argument(module.types.label());
  Builder inside(body);
  for (int number = 0; number < 1000; ++number) {
    Instruction& test = inside.branch(inside.apply(Op::Le, {function.parameters()[0], module.i32(number)}));
    Builder then(test.region(0));
    then.store(result, module.i32(number * 2));
    then.create(Op::Leave, {label});
    then.yield();
    Builder(test.region(1)).yield();
  }
  inside.yield();
  outside.yield({outside.load(result)});

  remove_early_exits(module);

  CHECK(depth_of(function.body()) < 12);
  CHECK(runtime::interpret(function, {module.i32(777)}).front()->as_integer() == 1554);
}

}  // namespace
}  // namespace ombre
