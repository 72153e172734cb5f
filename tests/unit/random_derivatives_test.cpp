#include <doctest/doctest.h>

#include "compiler/pipeline.h"
#include "ir/builder.h"
#include "ir/verifier.h"
#include "passes/update_in_place.h"
#include "random_ir.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

using namespace ir;

double call(Function& function, double x, double y) {
  Module& module = function.module();
  const Type* f64 = module.types.scalar(ScalarKind::F64);
  return runtime::interpret(function, {module.real(f64, x), module.real(f64, y)}).front()->as_real();
}

/// Adds a function that gives the derivative of `primal` for its first parameter.
Function& add_derivative(Function& primal, Op mode) {
  Module& module = primal.module();
  const Type* f64 = primal.result_types.front();
  Function& function = module.add_function("derivative", {f64, f64}, {f64});
  Builder builder(function.body());
  Values operands = concat(function.parameters(), {module.real(f64, 1)});
  if (mode == Op::ForwardCall) operands.push_back(module.zero(f64));
  Instruction& call = builder.create(mode, operands, {f64, f64}, {.callee = &primal});
  builder.yield({call.result(mode == Op::ForwardCall ? 1 : 0)});
  return function;
}

/// Takes the derivative once in each of `modes`, and compares it with differences of the unoptimised program.
void check_derivative(uint32_t seed, const std::vector<Op>& modes) {
  Module original, module;
  Function& primal = test::write_random_program(original, seed, ScalarKind::F64);
  Function* derivative = &test::write_random_program(module, seed, ScalarKind::F64);
  for (Op mode : modes) derivative = &add_derivative(*derivative, mode);
  derivative->name = "result";

  run_pipeline(module, {.optimization = {.level = seed % 2 == 0 ? 2 : 0},
                        .verifies = true,
                        .differentiation = {.growing_tapes = seed % 3 != 0}});
  update_in_place(module);
  verify(module);

  derivative = *llvm::find_if(module.functions(), [](Function* function) { return function->name == "result"; });
  for (auto [x, y] : {std::pair(0.3127, -0.7713), {0.9351, 0.4517}, {-0.5879, 0.1931}}) {
    double step = modes.size() == 1 ? 1e-7 : 1e-5;
    double above = call(primal, x + step, y), below = call(primal, x - step, y);
    double expected =
        modes.size() == 1 ? (above - below) / (2 * step) : (above - 2 * call(primal, x, y) + below) / (step * step);
    CHECK(call(*derivative, x, y) == doctest::Approx(expected).epsilon(modes.size() == 1 ? 1e-5 : 5e-3));
  }
}

TEST_CASE("derivatives of random programs agree with central differences") {
  const Op forward = Op::ForwardCall, backward = Op::BackwardCall;
  const std::vector<Op> second_orders[] = {{forward, forward}, {forward, backward}, {backward, forward}};
  for (uint32_t seed : test::random_seeds(9)) {
    CAPTURE(seed);
    for (const std::vector<Op>& modes : {{forward}, {backward}, second_orders[seed / 3 % 3]}) {
      CAPTURE(modes.size());
      CAPTURE(modes.back() == forward);
      check_derivative(seed, modes);
    }
  }
}

}  // namespace
}  // namespace ombre
