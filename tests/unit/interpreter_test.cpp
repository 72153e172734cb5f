#include "runtime/interpreter/interpreter.h"

#include <doctest/doctest.h>

#include "ir/parser.h"
#include "ir/printer.h"
#include "runtime/print.h"

using namespace ombre;
using runtime::Argument;

namespace {

/// The results of the last function in `text`.
std::string results_of(std::string text, runtime::InterpreterOptions options = {}) {
  SourceFile file("test.ir", std::move(text));
  auto module = ir::parse(file);
  std::string results;
  for (ir::Constant* each : runtime::interpret(*module->functions().back(), {}, options)) {
    results += (results.empty() ? "" : " ") + ir::print(each);
  }
  return results;
}

void run(std::string text, std::vector<Argument> arguments, uint32_t groups, runtime::InterpreterOptions options = {}) {
  SourceFile file("test.ir", std::move(text));
  runtime::make_interpreter_program(ir::parse(file), options)->run(arguments, {groups, 1, 1});
}

template <class T>
Argument argument(std::vector<T>& values) {
  return {values.data(), values.size() * sizeof(T)};
}

}  // namespace

TEST_CASE("the interpreter follows pointers and early exits") {
  CHECK(results_of(R"(
    func @f() -> [2 x i32x2] {
      %v: ptr<[2 x i32x2]> = variable
      %row = element %v, 1
      scope (%done) {
        loop 2147483647 (%i) {
          switch %i case 0, 1 {
            %p = element %row, %i
            %x = add %i, 5
            store %p, %x
          } default { leave %done }
          yield true
        }
      }
      %all = load %v
      yield %all
    })") == "[2 x i32x2]((), (5, 6))");
}

TEST_CASE("an update leaves the old value of an array as it was") {
  CHECK(results_of(R"(
    func @f() -> [2 x i32], [2 x i32], i32 {
      %a: [2 x i32] = construct 1, 2
      %n, %b, %c = loop 3, %a, %a reversed (%i, %x, %y) {
        %fresh = insert %a, %i, 0
        %last = insert %x, 9, 1
        yield true, %fresh, %last
      }
      yield %b, %c, %n
    })") == "[2 x i32](0, 2) [2 x i32](1, 9) 3");
}

// Copying the tape on each trip would move two hundred gigabytes.
TEST_CASE("a tape is updated in place through branches and calls") {
  CHECK(results_of(R"(
    func @put(%tape: [i32], %i: i32) -> [i32] {
      %longer = insert %tape, %i, %i
      yield %longer
    }
    func @f() -> i32, i32 {
      %n, %full = loop 100000, [i32]() (%i, %tape) {
        %keep = ne %i, 7
        %next = if %keep {
          %longer = call @put(%tape, %i)
          yield %longer
        } else { yield %tape }
        yield true, %next
      }
      %skipped = extract %full, 7
      %last = extract %full, 99999
      yield %skipped, %last
    })") == "0 99999");
}

TEST_CASE("the interpreter can compute float32 as float64") {
  std::string text = "func @f() -> f32 {\n %a = add 1e8, 1.0\n %b = sub %a, 1e8\n yield %b\n}";
  CHECK(results_of(text) == "0.0");
  CHECK(results_of(text, {.floats_as_f64 = true}) == "1.0");
}

TEST_CASE("a barrier makes the invocations of a group wait for each other") {
  std::vector<uint32_t> out(8);
  run(R"(
    global @out: rw_buffer<[u32]>
    global @shared: group<[4 x u32]>
    entry @main group_size(4)
    func @main() {
      %ids = dispatch_thread_id
      %id = extract %ids, 0
      %mine = and %id, 3u
      atomic_add @shared, %id, %mine
      barrier
      %other = sub 3u, %mine
      %seen = read @shared, %other
      write @out, %seen, %id
    })",
      {argument(out)}, 2);
  CHECK(out == std::vector<uint32_t>{3, 2, 1, 0, 7, 6, 5, 4});
}

TEST_CASE("a mapped kernel accumulates without losing small terms") {
  std::vector<uint32_t> count = {1000};
  std::vector<float> sum = {1e8f};
  run("global @n: uniform<u32>\nglobal @sum: rw_buffer<f32>\nentry @main element_count(@n)\n"
      "func @main() { accumulate @sum, 1.0 }",
      {argument(count), argument(sum)}, 0);
  CHECK(sum[0] == 100001000.0f);
}

TEST_CASE("the host's memory has C layout, and an index stays inside it") {
  std::string text = R"(struct $S { flag: bool, m: i32x2x3 column_major }
    global @data: rw_buffer<[$S]>
    entry @main
    func @main() {
      write @data, i32x3(1, 2, 3), 0, 1, 1
      write @data, true, 0, 0
      write @data, true, 1, 0
    })";
  std::vector<int32_t> data(7);
  run(text, {argument(data)}, 1, {.bounds = runtime::Bounds::Zero});
  CHECK(data == std::vector<int32_t>{1, 0, 1, 0, 2, 0, 3});
  CHECK_THROWS_WITH_AS(run(text, {argument(data)}, 1),
                       "test.ir:7:7: index 1 is out of range: the length in 'data' is 1", runtime::IndexError);
}

TEST_CASE("printf converts each value to what its directive asks for") {
  ir::Scalar minus_one = ir::make_integer(ScalarKind::I32, -1);
  CHECK(runtime::format_print("%3d|%x|%.2f|%s|100%%|%lld|%d", {minus_one, minus_one, minus_one, minus_one}) ==
        " -1|ffffffff|-1.00|%s|100%|-1|%d");
}

TEST_CASE("lanes that take different numbers of trips meet again after the loop") {
  std::vector<uint32_t> out(34);
  run(R"(
    global @out: rw_buffer<[u32]>
    entry @main group_size(34)
    func @main() {
      %lane = wave_lane_index
      %low = and %lane, 1u
      %count: i32 = convert %low
      %n, %inside = loop %count, 0u (%i, %last) {
        %odd_lanes = wave_sum 1u
        yield true, %odd_lanes
      }
      %total = wave_sum %inside
      %ids = group_thread_id
      %id = extract %ids, 0
      write @out, %total, %id
    })",
      {argument(out)}, 1);
  CHECK((out[0] == 256 && out[31] == 256 && out[32] == 1 && out[33] == 1));
}

TEST_CASE("the interpreter reports races and divergent barriers") {
  auto run_body = [](const std::string& body) {
    run("global @shared: group<u32>\nentry @main group_size(2)\nfunc @main() {\n%id = wave_lane_index\n" + body + "}",
        {}, 2);
  };
  CHECK_NOTHROW(run_body("write @shared, 7u\nread @shared\nbarrier\natomic_add @shared, %id"));
  CHECK_THROWS_WITH(
      run_body("read @shared\nbarrier\nwrite @shared, %id"),
      "test.ir:7:1: data race on 'shared': thread 1 of group 0 writes here what thread 0 of group 0 wrote "
      "at test.ir:7:1, with no barrier between");
  CHECK_THROWS_WITH(run_body("read @shared\nwrite @shared, 7u"), doctest::Contains("5:1: data race"));
  CHECK_THROWS_WITH(run_body("%c = eq %id, 0u\nif %c { barrier }"), doctest::Contains("thread 1 has ended"));
  CHECK_THROWS_WITH(run_body("%c = eq %id, 0u\nif %c { barrier }\nbarrier"), doctest::Contains("waits at test.ir:7:1"));
}
