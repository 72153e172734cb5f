// Each program has a function @f(x, y) of doubles. Its derivatives, in every mode and under every way of storing loops,
// are compared with central differences.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <string>

#include "autodiff/differentiate.h"
#include "autodiff/min_cut.h"
#include "base/diagnostics.h"
#include "ir/parser.h"
#include "ir/verifier.h"
#include "runtime/interpreter/interpreter.h"

namespace ombre {
namespace {

constexpr const char* derivatives = R"(
func @along_x(%x: f64, %y: f64) -> f64 {
  %value, %tangent = forward_call @f(%x, %y, f64(1), f64(0))
  yield %tangent
}
func @gradient(%x: f64, %y: f64) -> f64, f64 {
  %dx, %dy = backward_call @f(%x, %y, f64(1))
  yield %dx, %dy
}
func @forward_over_reverse(%x: f64, %y: f64) -> f64, f64 {
  %dx, %dy, %dxx, %dyx = forward_call @gradient(%x, %y, f64(1), f64(0))
  yield %dxx, %dyx
}
func @reverse_over_forward(%x: f64, %y: f64) -> f64, f64 {
  %dxx, %dxy = backward_call @along_x(%x, %y, f64(1))
  yield %dxx, %dxy
}
)";

class Program {
 public:
  Program(const std::string& text, const DifferentiateOptions& options)
      : file_("test.ir", "form static_memory\n" + text), module_(ir::parse(file_)) {
    differentiate(*module_, options);
    ir::verify(*module_);
  }

  double call(const std::string& name, std::array<double, 2> at, size_t result = 0) {
    auto function = llvm::find_if(module_->functions(), [&](const ir::Function* one) { return one->name == name; });
    const ir::Type* f64 = module_->types.scalar(ScalarKind::F64);
    return runtime::interpret(**function, {module_->real(f64, at[0]), module_->real(f64, at[1])})[result]->as_real();
  }

  doctest::Approx slope(const std::string& name, std::array<double, 2> at, size_t axis) {
    constexpr double step = 1e-6;
    std::array<double, 2> below = at;
    at[axis] += step;
    below[axis] -= step;
    return doctest::Approx((call(name, at) - call(name, below)) / (2 * step)).epsilon(1e-6);
  }

 private:
  SourceFile file_;
  std::unique_ptr<ir::Module> module_;
};

void check_derivatives(const std::string& text, std::array<double, 2> at) {
  for (DifferentiateOptions options : {DifferentiateOptions{}, DifferentiateOptions{.growing_tapes = false},
                                       DifferentiateOptions{.growing_tapes = false, .memory_budget = 0}}) {
    CAPTURE(options.growing_tapes);
    CAPTURE(options.memory_budget);
    Program program(text + derivatives, options);
    CHECK(program.call("along_x", at) == program.slope("f", at, 0));
    for (size_t axis : {0, 1}) {
      CHECK(program.call("gradient", at, axis) == program.slope("f", at, axis));
      CHECK(program.call("forward_over_reverse", at, axis) == program.slope("along_x", at, axis));
      CHECK(program.call("reverse_over_forward", at, axis) == program.slope("along_x", at, axis));
    }
  }
}

constexpr const char* wave = R"(
func @sin(%x: f64) -> f64 forward(@d_sin) builtin {
  %y = sin %x
  yield %y
}
func @d_sin(%x: f64, %dx: f64) -> f64, f64 {
  %y = call @sin(%x)
  %shifted = add %x, f64(1.5707963267948966)
  %slope = call @sin(%shifted)
  %dy = mul %slope, %dx
  yield %y, %dy
}
)";

TEST_CASE("derivatives of vector arithmetic and branches") {
  std::string text = wave + std::string(R"(
func @f(%x: f64, %y: f64) -> f64 {
  %v: f64x3 = construct %x, %y, f64(2)
  %w = swizzle %v yyx
  %q = div %w, %v
  %s = sum %q
  %is_large = gt %x, %y
  %r = if %is_large {
    %t = call @sin(%s)
    %u = mul %t, %t
    yield %u
  } else {
    %t = rem %s, %x
    %u = div f64(1), %t
    yield %u
  }
  %z = mul %r, %y
  yield %z
})");
  check_derivatives(text, {1.3, 0.4});
  check_derivatives(text, {0.7, 1.9});
}

TEST_CASE("derivatives of a long loop that ends when the data says, through a call that has a loop") {
  check_derivatives(wave + std::string(R"(
func @settle(%a: f64, %y: f64, %n: i32) -> f64 {
  %trips, %out = loop %n, %a (%i, %b) {
    %s = call @sin(%b)
    %t = mul %s, %y
    %next = add %b, %t
    yield true, %next
  }
  yield %out
}
func @f(%x: f64, %y: f64) -> f64 {
  %rate = mul %y, f64(0.001)
  %trips, %out, %total = loop 2147483647, %x, f64(0) (%i, %a, %sum) {
    %n = rem %i, 4
    %b = call @settle(%a, %rate, %n)
    %next = add %b, f64(0.01)
    %square = mul %next, %a
    %more = add %sum, %square
    %again = lt %next, f64(4)
    yield %again, %next, %more
  }
  %z = mul %out, %total
  yield %z
})"),
                    {0.3, 0.8});
}

TEST_CASE("derivatives of short loops with no bound inside a loop that updates a large array") {
  check_derivatives(wave + std::string(R"(
func @f(%x: f64, %y: f64) -> f64 {
  %start: [300 x f64] = splat %x
  %trips, %cells = loop 7, %start (%i, %outer) {
    %count, %updated = loop 2147483647, %outer (%j, %inner) {
      %at = add %i, %j
      %here = extract %inner, %at
      %there = extract %inner, %i
      %product = mul %here, %there
      %bent = call @sin(%product)
      %new = add %bent, %y
      %next = insert %inner, %new, %at
      %limit = rem %i, 3
      %again = lt %j, %limit
      yield %again, %next
    }
    yield true, %updated
  }
  %a = extract %cells, 6
  %b = extract %cells, 2
  %z = mul %a, %b
  yield %z
})"),
                    {0.9, 0.2});
}

constexpr const char* loop_through_memory = R"(
global @calls: private<i32>
func @f(%x: f64, %y: f64) -> f64 {
  write @calls, 0
  %trips, %out = loop 2147483647, %x max_trips(5) (%i, %a) {
    %seen = read @calls
    %counted = add %seen, 1
    write @calls, %counted
    %weight: f64 = convert %counted
    %scaled = mul %a, %weight
    %next = mul %scaled, %y
    %again = lt %next, f64(100)
    yield %again, %next
  }
  yield %out
}
)";

TEST_CASE("the backward sweep does not read memory again that the forward sweep changed") {
  check_derivatives(loop_through_memory, {1.0, 2.0});
}

TEST_CASE("a loop that can be neither replayed nor taped in full gives NaN, not a wrong gradient") {
  Program program(loop_through_memory + std::string(derivatives), {.growing_tapes = false, .trusts_max_iters = true});
  CHECK(std::isnan(program.call("gradient", {1.0, 0.3}, 0)));
  CHECK(std::isnan(program.call("gradient", {1.0, 0.3}, 1)));
}

TEST_CASE("the minimum cut takes the cheapest edges, as near the sink as it can") {
  using autodiff::FlowNetwork;
  FlowNetwork network;
  FlowNetwork::Node first = network.add_node();
  FlowNetwork::Node second = network.add_node();
  FlowNetwork::Node third = network.add_node();
  network.add_edge(FlowNetwork::source, first, 2);
  network.add_edge(first, second, 2);
  network.add_edge(second, third, 5);
  network.add_edge(second, FlowNetwork::sink, 1);
  network.add_edge(third, FlowNetwork::sink, 3);
  CHECK(network.sink_side() == std::vector<bool>{false, true, false, true, true});
}

}  // namespace
}  // namespace ombre
