#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/diagnostics.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"

using namespace ombre;

namespace {

std::string reprint(std::string text) {
  SourceFile file("test.ir", std::move(text));
  return ir::print(*ir::parse(file));
}

/// "line: message" of the error in `text`.
std::string error_in(std::string text) {
  try {
    return reprint(std::move(text));
  } catch (const CompileError& error) {
    const Diagnostic& first = error.diagnostics().front();
    return std::to_string(first.position.line) + ": " + first.message;
  }
}

}  // namespace

TEST_CASE("printed IR reads back unchanged") {
  std::string text = R"ir(form lowered
matrix_layout column_major
struct $Inner { "a b": f16x2x1 differentiable row_major }
struct $Outer { inner: [2 x $Inner], n: u64 }
global @g: private<$Outer> = $Outer((), 18446744073709551615) differentiable shadow(@g.1)
global @g.1: private<$Outer>
global @uv: input<f32x2> parameter push_constant register(1, 2) binding(3, 4) semantic("TEXCOORD")
entry @main fragment group_size(1, 1, 1)

func @main() {
  scope (%exit: label) {
    %0: i32 = loop 2147483647 max_trips(4) unroll(fully) (%1: i32) {
      switch %1 case -1, 2 {
        leave %exit
        yield
      } default 7 {
        print -inf, f64(0.1), -0.0, 1e-07, 3u text("{%f\22\0a")
        yield
      }
      yield true
    }
    yield
  }
  %x: f32x2 = backward_call @"f<2>"(f32x2(1.0), f32x2(1.0, nan)) through_memory
  %x.1: f32x3 = swizzle %x yyx
  yield
}

func @"f<2>"(%x: f32x2) -> f32x2 inline(never) prefer(store) substitute(@"f<2>") builtin {
  yield %x
}
)ir";
  CHECK(reprint(text) == text);
}

TEST_CASE("the example in docs/ir.md parses") {
  std::stringstream page;
  page << std::ifstream(std::filesystem::path(__FILE__).parent_path() / "../../docs/ir.md").rdbuf();
  std::string text = page.str();
  text.erase(0, text.find("```ir") + 5);
  std::string printed = reprint(text.substr(0, text.find("```")));
  CHECK(printed.find("%trips: i32, %total: f32 = loop 3, 0.0 max_trips(3) (%k: i32, %sum: f32)") != std::string::npos);
  CHECK(reprint(printed) == printed);
}

TEST_CASE("faults in IR text are located") {
  CHECK(error_in("func @f() {\n %x = add %y, 1\n}") == "2: '%y' is not defined here");
  CHECK(error_in("func @f() {\n %x = add 1.0, 1\n}") == "2: add: every operand should be f32, not i32");
  CHECK(error_in("func @f() {\n %x = convert 1\n}") == "2: the type of '%x' does not follow; write '%x: type'");
  CHECK(error_in("func @f() {\n neg u8(256)\n}") == "2: '256' is not a value of type u8");
  CHECK(error_in("func @f() -> f32 {\n yield 1\n}") == "2: the yield does not match the function's results");
  CHECK(error_in("func @f() {\n call @f()\n}") == "2: this call is recursive");
  CHECK(error_in("global @b: buffer<[f32]>\nfunc @f() { write @b, 1.0, 0 }") == "2: write: the memory is read-only");
  CHECK(error_in("form values\nfunc @f(%p: ptr<f32>) {}") == "2: from form 'values' on, there are no pointers");
  CHECK(error_in("func @f() {") == "1: expected '}'");
}

TEST_CASE("a nest of structs that doubles at each level is refused") {
  std::string text = "struct $s { a: f32 }\n";
  for (std::string name = "$s"; name.size() < 60; name += 's') {
    text += "struct " + name + "s { a: " + name + ", b: [2 x " + name + "] }\n";
  }
  CHECK(error_in(text).find("fields in all") != std::string::npos);
}

TEST_CASE("the verifier shows a use that its definition does not dominate") {
  SourceFile file("test.ir", "func @f(%x: f32) {\n %a = neg %x\n %b = neg %a\n}");
  auto module = ir::parse(file);
  ir::Instruction& first = module->functions().front()->body().front();
  first.next()->move_before(first);
  CHECK_THROWS_WITH_AS(ir::verify(*module), doctest::Contains("%b: f32 = neg %a  <--"), InternalError);
}
