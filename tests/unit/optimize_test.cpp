// Optimised code must give what the interpreter gives for the original.
#include "passes/optimize.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <random>

#include "analysis/cost.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "passes/eliminate_addresses.h"
#include "passes/remove_early_exits.h"
#include "passes/resolve_memory.h"
#include "passes/scalarize.h"
#include "passes/simplify.h"
#include "passes/split_structs.h"
#include "random_ir.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

using namespace ir;

uint32_t seed_count(uint32_t usual) {
  const char* setting = std::getenv("OMBRE_RANDOM_PROGRAMS");
  return setting ? std::atoi(setting) : usual;
}

std::vector<Constant*> run_main(Module& module, ArrayRef<Constant*> arguments) {
  Function& main = **llvm::find_if(module.functions(), [](Function* function) { return function->name == "main"; });
  return runtime::interpret(main, arguments, {.bounds = runtime::Bounds::Zero});
}

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}
  int below(size_t limit) { return engine_() % limit; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937 engine_;
};

TEST_CASE("optimising keeps the results of random programs") {
  for (uint32_t seed = 0; seed < seed_count(8); ++seed) {
    CAPTURE(seed);
    Module module;
    test::write_random_program(module, seed + 1000);
    auto results = [&] {
      return std::vector{run_main(module, {module.i32(0), module.i32(7)}),
                         run_main(module, {module.i32(5), module.i32(2)})};
    };
    auto expected = results();
    for (auto* pass : {remove_early_exits, eliminate_addresses, split_structs, resolve_memory}) pass(module);
    for (Form form : {Form::StaticMemory, Form::Differentiated}) {
      module.form = form;
      optimize(module, {.level = static_cast<int>(seed % 4)});
      verify(module);
      REQUIRE(results() == expected);
    }
    scalarize(module);
    simplify(module);
    verify(module);
    REQUIRE(results() == expected);
  }
}

/// Writes a function of two numbers and a bool that applies random ops to them and to awkward constants.
class ExpressionWriter {
 public:
  ExpressionWriter(Module& module, Random& random, const Type* type) : module_(module), random_(random), type_(type) {}

  Constant* number() {
    if (!type_->is_float())
      return module_.integer(type_, random_.pick<int64_t>({0, 1, -1, 2, 3, 7, 8, 255, -8, INT32_MAX, INT32_MIN}));
    return module_.real(type_, random_.pick<double>({1, -1, 2, 0.25, 3, -7.5, INFINITY, NAN}));
  }

  void write() {
    const Type* flag = module_.types.vector(ScalarKind::Bool, type_->width());
    Function& main = module_.add_function("main", {type_, type_, flag});
    numbers_ = {main.parameters()[0], main.parameters()[1]};
    flags_ = {main.parameters()[2], module_.integer(flag, random_.below(2))};
    Builder builder(main.body());
    for (int count = 0; count < 16; ++count) add_instruction(builder);
    Values results;
    llvm::copy_if(concat(numbers_, flags_), std::back_inserter(results), [&](Value*) { return random_.below(2); });
    main.result_types = types_of(results);
    builder.yield(results);
  }

 private:
  Value* recent(const Values& values) {
    return values[values.size() - 1 - random_.below(std::min<size_t>(values.size(), 3))];
  }
  Value* operand() { return random_.below(3) ? recent(numbers_) : number(); }

  Value* apply_any(Builder& builder, const std::vector<Op>& ops, llvm::function_ref<Value*()> next_operand) {
    Op op = random_.pick(ops);
    Values operands = {op == Op::Select ? recent(flags_) : next_operand()};
    while (operands.size() < info(op).min_operands) operands.push_back(next_operand());
    return builder.apply(op, operands);
  }

  void add_instruction(Builder& builder) {
    auto number = [&] { return operand(); };
    int choice = random_.below(9);
    if (choice == 0) {
      flags_.push_back(apply_any(builder, {Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge}, number));
    } else if (choice == 1) {
      flags_.push_back(apply_any(builder, {Op::And, Op::Or, Op::Xor, Op::Not, Op::Select, Op::Eq, Op::Ne},
                                 [&] { return recent(flags_); }));
    } else if (choice == 2) {
      Value* value = operand();
      for (int step = 0; step < 2; ++step) value = builder.convert(value, static_cast<ScalarKind>(random_.below(12)));
      numbers_.push_back(builder.convert(value, type_->scalar));
    } else if (choice < 6 && !type_->is_float()) {
      numbers_.push_back(
          apply_any(builder, {Op::And, Op::Or, Op::Xor, Op::Not, Op::Shl, Op::Shr, Op::Rem, Op::Div}, number));
    } else {
      numbers_.push_back(apply_any(
          builder, {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Neg, Op::Abs, Op::Min, Op::Max, Op::Select}, number));
    }
  }

  Module& module_;
  Random& random_;
  const Type* type_;
  Values numbers_;
  Values flags_;
};

/// A zero may change its sign, and with it an infinity that is its reciprocal.
bool is_same_result(Module& module, const Constant* a, const Constant* b) {
  if (a->type()->is_vector()) return is_same_result(module, module.part(a, 0), module.part(b, 0));
  if (!a->type()->is_float()) return a == b;
  return a->as_real() == b->as_real() || (std::isnan(a->as_real()) && std::isnan(b->as_real()));
}

TEST_CASE("identities hold at the edges of each type") {
  using enum ScalarKind;
  for (uint32_t seed = 0; seed < 10 * seed_count(30); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Module module;
    module.form = Form::Differentiated;
    const Type* type =
        module.types.vector(random.pick<ScalarKind>({I32, U32, I32, U32, I8, U16, I64, U64, F32, F32}), 1 + seed % 2);
    ExpressionWriter writer(module, random, type);
    writer.write();
    INFO(print(module));
    std::vector<std::vector<Constant*>> inputs;
    std::vector<std::vector<Constant*>> expected;
    for (int flag = 0; flag < 6; ++flag) {
      inputs.push_back(
          {writer.number(), writer.number(), module.integer(module.types.vector(Bool, type->width()), flag % 2)});
      expected.push_back(run_main(module, inputs.back()));
    }
    simplify(module);
    verify(module);
    for (size_t trial = 0; trial < inputs.size(); ++trial) {
      std::vector<Constant*> actual = run_main(module, inputs[trial]);
      for (size_t index = 0; index < actual.size(); ++index)
        REQUIRE(is_same_result(module, actual[index], expected[trial][index]));
    }
  }
}

struct LoopHeader {
  ScalarKind kind;
  Op comparison;
  Op update;
  /// Start, bound and step.
  std::array<int64_t, 3> numbers;

  bool ends_soon() const {
    Scalar variable = make_integer(kind, numbers[0]);
    for (int trip = 0; trip < 300; ++trip) {
      variable = evaluate(update, kind, {variable, make_integer(kind, numbers[2])});
      if (!evaluate(comparison, ScalarKind::Bool, {variable, make_integer(kind, numbers[1])}).integer) return true;
    }
    return false;
  }
};

constexpr const char* loop_shapes[] = {
    // A `for` loop that may break.
    R"(%passes = {test} %i, {bound}
       %again, %next, %total = if %passes {{
         %more = call @mix(%sum, %i, %k)
         %goes_on = lt %k, {limit}
         %stepped = if %goes_on {{
           %advanced = {update} %i, {step}
           yield %advanced
         }} else {{ yield %i }}
         yield %goes_on, %stepped, %more
       }} else {{ yield false, %i, %sum }}
       yield %again, %next, %total)",
    // Work comes before the test.
    R"(%early = call @mix(%sum, %i, %k)
       %fails = {test} %i, {bound}
       %again, %next, %total = if %fails {{
         %advanced = {update} %i, {step}
         %goes_on = lt %k, {limit}
         %more = add %early, 3
         yield %goes_on, %advanced, %more
       }} else {{ yield false, %i, %early }}
       yield %again, %next, %total)",
    // A `do` loop.
    R"(%total = call @mix(%sum, %i, %k)
       %next = {update} %i, {step}
       %passes = {test} %next, {bound}
       %goes_on = lt %k, {limit}
       %again = and %passes, %goes_on
       yield %again, %next, %total)"};

std::string loop_program(Module& scratch, Random& random, const LoopHeader& header, bool may_break) {
  const Type* type = scratch.types.scalar(header.kind);
  auto spelled = [&](size_t index, const char* parameter) {
    return random.below(2) ? print(scratch.integer(type, header.numbers[index])) : parameter;
  };
  std::string start = spelled(0, "%start");
  std::string bound = spelled(1, "%bound");
  std::string step = spelled(2, "%step");
  std::string body =
      fmt::format(fmt::runtime(loop_shapes[random.below(3)]), fmt::arg("test", info(header.comparison).name),
                  fmt::arg("update", info(header.update).name), fmt::arg("bound", bound), fmt::arg("step", step),
                  fmt::arg("limit", may_break ? 10 : INT32_MAX));
  return fmt::format(R"(form differentiated
    func @mix(%sum: i32, %i: {0}, %k: i32) -> i32 {{
      %low: i32 = convert %i
      %scaled = mul %sum, 31
      %both = xor %low, %k
      %mixed = add %scaled, %both
      yield %mixed
    }}
    func @main(%start: {0}, %bound: {0}, %step: {0}) -> i32, {0}, i32 {{
      %trips, %last, %result = loop 2147483647, {1}, 0 {2} (%k, %i, %sum) {{
        {3}
      }}
      yield %trips, %last, %result
    }})",
                     print(type), start, random.pick<const char*>({"", "", "unroll(3)", "unroll(fully)"}), body);
}

TEST_CASE("counting and unrolling keep the trips of a loop, also where its variable wraps") {
  using enum ScalarKind;
  for (uint32_t seed = 0; seed < 10 * seed_count(20); ++seed) {
    Random random(seed);
    ScalarKind kind = random.pick<ScalarKind>({I32, U32, I8, U8, I64, U64});
    uint64_t edge = random.below(2) ? 0 : uint64_t{1} << (8 * byte_size(kind) - 1);
    auto near_edge = [&] { return static_cast<int64_t>(edge + random.below(24) - 12); };
    LoopHeader header{kind,
                      random.pick<Op>({Op::Lt, Op::Le, Op::Gt, Op::Ge, Op::Ne}),
                      random.pick<Op>({Op::Add, Op::Sub}),
                      {random.below(4) ? near_edge() : 0, near_edge(),
                       random.pick<int64_t>({1, 1, 1, -1, 2, 3, -3, 4, 0, 100, 1500000000})}};
    Module scratch;
    SourceFile file("loop.ir", loop_program(scratch, random, header, !header.ends_soon() || random.below(3) == 0));
    CAPTURE(seed);
    INFO(std::string(file.text()));
    std::unique_ptr<Module> module = parse(file);
    std::vector<Constant*> arguments;
    for (int64_t number : header.numbers) arguments.push_back(module->integer(module->types.scalar(kind), number));
    std::vector<Constant*> expected = run_main(*module, arguments);
    optimize(*module);
    verify(*module);
    REQUIRE(run_main(*module, arguments) == expected);
  }
}

TEST_CASE("inlining stays small where each of forty levels calls the next twice") {
  for (Inlining inlining : {Inlining::ByCost, Inlining::Always}) {
    Module module;
    module.form = Form::Differentiated;
    const Type* f32 = module.types.f32();
    Function* callee = nullptr;
    for (int level = 0; level < (inlining == Inlining::Always ? 18 : 40); ++level) {
      Function& function = module.add_function("level", {f32}, {f32});
      function.inlining = inlining;
      Builder builder(function.body());
      Value* x = function.parameters()[0];
      builder.yield({callee ? builder.call(*callee, builder.call(*callee, x).results()).result() : builder.mul(x, x)});
      callee = &function;
    }
    optimize(module);
    uint64_t size = 0;
    for (Function* function : module.functions()) size += code_size(function->body());
    CHECK(size < 20000);
  }
}

}  // namespace
}  // namespace ombre
