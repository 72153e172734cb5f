#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "compiler/pipeline.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/parser.h"
#include "random_kernel.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/vulkan/vulkan_program.h"

// These run on Vulkan, or on CUDA if OMBRE_TEST_DEVICE is "cuda".

namespace ombre {
namespace {

using namespace ir;
using runtime::Bounds;

std::unique_ptr<runtime::Program> make_program(Module& module, Bounds bounds = Bounds::Zero) {
  const char* device = std::getenv("OMBRE_TEST_DEVICE");
  if (device && std::string_view(device) == "cuda") return runtime::make_cuda_program(module, bounds);
  return runtime::make_vulkan_program(module, bounds);
}

struct Parsed {
  explicit Parsed(std::string text) : file("test.ir", std::move(text)), module(parse(file)) {}
  SourceFile file;
  std::unique_ptr<Module> module;
};

bool has_device() {
  try {
    make_program(*Parsed("form in_place\nentry @main compute\nfunc @main() {\n}\n").module);
    return true;
  } catch (const runtime::RunError& error) {
    MESSAGE("skipped: ", std::string(error.what()));
    return false;
  }
}

template <typename T>
runtime::Argument argument(std::vector<T>& values) {
  return {values.data(), values.size() * sizeof(T)};
}

/// Applies ops to every pair of some values. The host holds all reals as doubles and all integers in 64 bits.
template <typename Host>
void check_ops(ScalarKind kind, const std::vector<Host>& values, double tolerance) {
  constexpr bool is_real = std::is_floating_point_v<Host>;
  std::vector<Op> ops;
  for (int number = 0; is_elementwise(Op(number)); ++number) {
    TypeRule rule = info(Op(number)).rule;
    bool applies =
        rule == TypeRule::SameNumeric || rule == TypeRule::Compare ||
        (is_real ? rule == TypeRule::SameFloat : rule == TypeRule::SameBits || rule == TypeRule::SameInteger);
    if (applies && (Op(number) != Op::HighestBit || is_unsigned(kind))) ops.push_back(Op(number));
  }

  Module module;
  module.form = Form::InPlace;
  ScalarKind host_kind = is_real ? ScalarKind::F64 : ScalarKind::I64;
  const Type* list = module.types.unsized(module.types.scalar(host_kind));
  Global* inputs = module.add_global("inputs", Space::Buffer, list);
  Global* outputs = module.add_global("outputs", Space::RWBuffer, list);
  module.entry.function = &module.add_function("apply");
  Builder builder(module.entry.function->body());
  Value* pair = builder.extract_at(builder.value(Op::GroupId, module.types.vector(ScalarKind::U32, 3)), 0);
  Value* a = builder.convert(builder.read(inputs, {builder.div(pair, module.u32(values.size()))}), kind);
  Value* b = builder.convert(builder.read(inputs, {builder.apply(Op::Rem, {pair, module.u32(values.size())})}), kind);
  for (size_t at = 0; at < ops.size(); ++at) {
    Values operands = {a, b, a};
    operands.resize(info(ops[at]).min_operands);
    Value* place = builder.add(builder.mul(pair, module.u32(ops.size())), module.u32(at));
    builder.write(outputs, builder.convert(builder.apply(ops[at], operands), host_kind), {place});
  }
  builder.yield();

  uint32_t pairs = values.size() * values.size();
  std::vector<Host> given = values;
  std::vector<Host> results(pairs * ops.size());
  make_program(module)->run(std::array{argument(given), argument(results)}, {pairs, 1, 1});

  auto scalar = [&](Host value) { return is_real ? make_real(kind, value) : make_integer(kind, value); };
  for (size_t at = 0; at < results.size(); ++at) {
    Op op = ops[at % ops.size()];
    Host first = values[at / ops.size() / values.size()];
    Host second = values[at / ops.size() % values.size()];
    std::vector<Scalar> operands = {scalar(first), scalar(second), scalar(first)};
    operands.resize(info(op).min_operands);
    bool compares = info(op).rule == TypeRule::Compare;
    Scalar exact = evaluate(op, compares ? ScalarKind::Bool : kind, operands);
    Host expected = is_real && !compares ? Host(exact.real) : Host(exact.integer);
    // Vulkan leaves results outside a function's domain undefined. Ombre defines those of `pow`.
    if (is_real && !std::isfinite(expected) && op != Op::Pow) continue;
    bool agrees = results[at] == expected || (std::isnan(results[at]) && std::isnan(expected)) ||
                  (is_real && std::abs(results[at] - expected) <= tolerance * (1 + std::abs(expected)));
    CHECK_MESSAGE(agrees, fmt::format("{}({}, {}) of kind {} is {}, not {}", info(op).name, first, second, int(kind),
                                      results[at], expected));
  }
}

TEST_CASE("a GPU computes each op as the IR defines it") {
  if (!has_device()) return;
  std::vector<double> reals = {0, 1, -1, 2, -3, 0.375, -0.625, 2.5, 7.25, 30.5};
  check_ops(ScalarKind::F16, reals, 2e-2);
  check_ops(ScalarKind::F32, reals, 3e-4);
  check_ops(ScalarKind::F64, reals, 1e-13);
  std::vector<int64_t> integers = {0, 1, -1, 7, -7, 33, -128, -32768, INT32_MIN, INT64_MIN, 0x123456789abcdef};
  for (auto kind = ScalarKind::I8; is_integer(kind); kind = ScalarKind(int(kind) + 1)) check_ops(kind, integers, 0);
}

TEST_CASE("a GPU agrees with the interpreter on random programs") {
  if (!has_device()) return;
  for (uint32_t seed : test::random_seeds(4)) {
    CAPTURE(seed);
    auto original = std::make_shared<Module>();
    Module compiled;
    test::write_random_kernel(*original, seed);
    test::write_random_kernel(compiled, seed);
    run_pipeline(compiled, {.optimization = {.level = seed % 4 < 2 ? 2 : 0}});
    REQUIRE(test::run_random_kernel(*make_program(compiled)) ==
            test::run_random_kernel(*runtime::make_interpreter_program(original, {.bounds = Bounds::Zero})));
  }
}

TEST_CASE("a tape of unknown length lives in scratch memory, which grows until it fits") {
  if (!has_device()) return;
  Parsed parsed(R"(form in_place
global @totals: rw_buffer<[f32]>
global @length: uniform<i32>
entry @main compute group_size(64, 1, 1)
func @fill(%tape: local<[[2 x f32x2]]>, %n: i32, %x: f32) {
  loop %n (%k) {
    %y: f32 = convert %k
    %pair: f32x2 = construct %x, %y
    write %tape, %pair, %k, 1
    yield true
  }
}
func @main() {
  %thread = dispatch_thread_id
  %i = extract %thread, 0
  %is_long = eq %i, 5u
  %long = read @length
  %n = select %is_long, %long, 3
  %x = read @totals, %i
  %tape: local<[[2 x f32x2]]> = allocate
  call @fill(%tape, %n, %x)
  %size = length %tape
  %count: i32 = convert %size
  %trips, %total = loop %count, 0.0 reversed (%k, %before) {
    %pair = read %tape, %k, 1
    %both = sum %pair
    %after = add %before, %both
    yield true, %after
  }
  write @totals, %total, %i
}
)");
  std::vector<float> totals(4096, 2);
  std::vector<int32_t> length = {300};
  make_program(*parsed.module)->run(std::array{argument(totals), argument(length)}, {64, 1, 1});
  CHECK(totals[5] == 300 * 2 + 299 * 300 / 2);
  CHECK(std::count(totals.begin(), totals.end(), 3 * 2 + 3) == 4095);
}

}  // namespace
}  // namespace ombre
