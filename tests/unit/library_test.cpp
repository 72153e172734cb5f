// The C++ interface, through its public header alone.

#include <doctest/doctest.h>

#include <array>
#include <cstring>
#include <future>
#include <vector>

#include "ombre/ombre.h"

namespace {

using doctest::Contains;
using ombre::ShaderFunction;
using ombre::ShaderModule;
using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;

constexpr const char* library_source = R"(
struct Ray : IDifferentiable { float2 direction; no_diff float weight; };
uniform float gain;

[Differentiable]
float probe(Ray ray, int at, StructuredBuffer<float> table, out float2 doubled) {
    doubled = 2 * ray.direction;
    return gain * ray.weight * table[at] * ray.direction.x * ray.direction.y;
}

[Differentiable] float record(float x, int at, RWStructuredBuffer<float> log) { log[at] = x; return x; }
float twice(float x) { return 2 * x; }
int twice(int x) { return 2 * x; }
float fetch(Texture2D<float> image) { return image[int2(0, 0)]; }

StructuredBuffer<float> source;
RWStructuredBuffer<float> result;
[numthreads(GROUP, 1, 1)] void square(uint i : SV_DispatchThreadID) { result[i] = source[i] * source[i]; }
)";

ShaderModule library_module() { return ShaderModule::compile(library_source, {.defines = {{"GROUP", "48"}}}); }

struct Probe {
  ShaderFunction function = library_module().function("probe");
  std::vector<std::array<float, 2>> directions = {{1, 2}, {3, 4}, {5, 6}};
  Floats weights = {1, 10, 100}, table = {7, 8}, results = Floats(3), doubled = Floats(6);
  Integers places = {0, 1, 1};
  float gain = 0.5;

  std::vector<ombre::View> inputs() { return {directions, weights, places, table, gain}; }
};

}  // namespace

TEST_CASE_FIXTURE(Probe, "the library maps a function, and gives the gradient of each kind of input") {
  function.call(3, inputs(), {results, doubled});
  CHECK(results == Floats{7, 480, 12000});
  CHECK(doubled == Floats{2, 4, 6, 8, 10, 12});

  const Floats cotangents = {1, 1, 2};
  Floats d_directions(6, -1), d_table(2, -1);
  float d_gain = -1;
  function.backward(3, inputs(), {cotangents, {}}, {d_directions, {}, {}, d_table, d_gain});
  CHECK(d_directions == Floats{7, 3.5, 160, 120, 4800, 4000});
  CHECK(d_table == Floats{1, 60 + 3000});
  CHECK(d_gain == 14 + 960 + 48000);
}

TEST_CASE_FIXTURE(Probe, "the library sums the gradient of a shared input, over no elements too") {
  std::array<float, 2> direction = {1, 2}, d_direction = {-1, -1};
  Floats ones(6, 1), none;
  function.backward(3, {direction, weights, places, table, gain}, {{}, ones}, {d_direction, {}, {}, {}, {}});
  CHECK(d_direction == std::array<float, 2>{6, 6});
  function.backward(0, {direction, none, {places.data(), 0}, table, gain}, {{}, none}, {d_direction, {}, {}, {}, {}});
  CHECK(d_direction == std::array<float, 2>{0, 0});
}

TEST_CASE_FIXTURE(Probe, "several threads make the first call of a function at once") {
  auto last_result = [&] {
    Floats own(3), own_doubled(6);
    function.call(3, inputs(), {own, own_doubled});
    return own.back();
  };
  std::future<float> other = std::async(std::launch::async, last_result);
  CHECK(last_result() == 12000);
  CHECK(other.get() == 12000);
}

TEST_CASE_FIXTURE(Probe, "the library refuses arguments that do not fit") {
  using Wrong = std::invalid_argument;
  std::vector<double> wide(3);
  const Floats fixed(3);
  CHECK_THROWS_WITH_AS(function.call(3, {directions}, {results, doubled}),
                       "'inputs' expects 5 views (ray.direction, ray.weight, at, table, gain), got 1", Wrong);
  CHECK_THROWS_WITH_AS(function.call(2, inputs(), {results, doubled}),
                       "the input 'ray.direction' expects 16 or 8 bytes, got 24", Wrong);
  CHECK_THROWS_WITH_AS(function.call(3, inputs(), {wide, doubled}),
                       "the output 'result' expects float32, got reals of 8 bytes", Wrong);
  CHECK_THROWS_WITH_AS(function.call(3, {directions, weights, weights, table, gain}, {results, doubled}),
                       "the input 'at' expects int32, got reals of 4 bytes", Wrong);
  CHECK_THROWS_WITH_AS(function.call(3, inputs(), {{}, doubled}), "the output 'result' expects memory, got {}", Wrong);
  CHECK_THROWS_WITH_AS(function.call(3, inputs(), {fixed, doubled}), "the output 'result' is written, but is const",
                       Wrong);
  CHECK_THROWS_WITH_AS(function.call(3, inputs(), {weights, doubled}),
                       Contains("must not share memory with the input 'ray.weight'"), Wrong);
  CHECK_THROWS_WITH_AS(function.backward(3, inputs(), {fixed, {}}, {{}, results, {}, {}, {}}),
                       "'ray.weight' has no derivative, so its gradient must be {}", Wrong);
  CHECK_THROWS_WITH_AS(function.call(size_t{1} << 31, inputs(), {results, doubled}), Contains("at most"), Wrong);
  CHECK(results == Floats(3));

  places[1] = 2;
  CHECK_THROWS_WITH_AS(function.call(3, inputs(), {results, doubled}), Contains("<source>:8:"), std::runtime_error);
}

TEST_CASE("a function may write a buffer, but the library does not differentiate it") {
  ShaderFunction record = library_module().function("record");
  Floats x = {4, 5}, log(3), results(2), d_x(2);
  Integers places = {2, 0};
  record.call(2, {x, places, log}, {results});
  CHECK(log == Floats{5, 0, 4});
  CHECK_THROWS_WITH(record.backward(2, {x, places, log}, {results}, {d_x, {}, {}}),
                    Contains("writes the buffer 'log'"));
}

TEST_CASE("the library names what it cannot call") {
  ShaderModule module = library_module();
  CHECK_THROWS_WITH_AS(module.function("absent"), "the shader has no function 'absent'", std::invalid_argument);
  CHECK_THROWS_WITH_AS(module.function("twice"), Contains("overload"), ombre::SourceError);
  CHECK_THROWS_WITH_AS(module.function("fetch"), Contains("texture"), ombre::SourceError);
}

TEST_CASE("the library emits entry points with their reflection") {
  ShaderModule module = library_module();
  uint32_t magic = 0;
  std::memcpy(&magic, module.emit("square", "spirv").code.data(), sizeof magic);
  CHECK(magic == 0x07230203);
  CHECK(module.emit("square", "hlsl").code.find("numthreads(48, 1, 1)") != std::string::npos);
  ombre::EmittedCode backward = module.emit("square", "cuda", "backward");
  CHECK(backward.code.find("square_backward(") != std::string::npos);
  CHECK(backward.reflection.find("\"d_source\"") != std::string::npos);
  CHECK_THROWS_AS(module.emit("square", "metal"), std::invalid_argument);
  CHECK_THROWS_AS(module.emit("square", "cuda", "sideways"), std::invalid_argument);
  CHECK_THROWS_AS(module.emit("absent", "cuda"), ombre::SourceError);
}

TEST_CASE("the library follows a derivative into bytes, and refuses one that is lost") {
  ShaderModule module = ShaderModule::compile(R"(
    float load(ByteAddressBuffer w) { return w.Load<float>(4) * w.Load<float>(4); }
    StructuredBuffer<float> source; RWStructuredBuffer<float> result;
    [numthreads(1, 1, 1)] void halve() { result[0] = asfloat(asuint(source[0]) >> 1); })");
  Floats w = {1, 3}, d_w = {-1, -1};
  float cotangent = 1;
  module.function("load").backward(1, {w}, {cotangent}, {d_w});
  CHECK(d_w == Floats{0, 6});

  module.emit("halve", "cuda");
  CHECK_THROWS_WITH_AS(module.emit("halve", "cuda", "backward"), Contains(":4:"), ombre::SourceError);
}

TEST_CASE("the library reports errors and warnings at their places") {
  std::vector<ombre::Message> messages;
  try {
    ShaderModule::compile("float f() {\n  return missing;\n}");
  } catch (const ombre::SourceError& error) {
    messages = error.messages();
  }
  REQUIRE(messages.size() == 1);
  CHECK((messages[0].is_error && messages[0].line == 2 && messages[0].column == 10));
  CHECK(messages[0].text.starts_with("<source>:2:10: error:"));

  messages = ShaderModule::compile("#define A 1\n#define A 2\n").warnings();
  REQUIRE(messages.size() == 1);
  CHECK((!messages[0].is_error && messages[0].code == "macro-redefined"));
  CHECK_THROWS_WITH_AS(ShaderModule::load("no such file.slang"), Contains("cannot read"), ombre::SourceError);
}
