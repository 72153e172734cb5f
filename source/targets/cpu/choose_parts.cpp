#include "targets/cpu/choose_parts.h"

#include <algorithm>
#include <bit>

#include "analysis/call_graph.h"
#include "analysis/cost.h"
#include "targets/cpu/speculate_uniformity.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// Of all parts together, as `code_size` counts.
constexpr uint64_t largest_code = 3000;
/// A little over a first-level cache, since not all arrays are in use at once.
constexpr uint64_t most_local_bytes = 64 << 10;
/// Lanes that part ways gain little from company. Sixteen is also the width of most tiles.
constexpr uint32_t most_divergent_lanes = 16;
constexpr uint32_t most_parts = 4;
/// The values of a larger loop body do not fit in registers four times over.
constexpr uint64_t largest_body_for_most_parts = 64;
constexpr uint32_t most_lanes_at_barriers = 32;

struct Shape {
  uint64_t size = 0;
  /// For one invocation.
  uint64_t local_bytes = 0;
  /// Of the loops that hold no other.
  uint64_t largest_body = 0;
  bool has_loop = false;
  bool has_barrier = false;
  /// These two count only what happens in loops.
  bool diverges = false;
  bool gathers = false;
  /// Whether the main loop probably reads what all its lanes share, such as a tile's list.
  bool may_share_indices = false;
};

void measure_loop(Instruction& loop, const Uniformity& uniformity, Shape& shape) {
  shape.has_loop = true;
  shape.diverges |= uniformity.is_divergent(loop);
  bool is_innermost = true;
  loop.region().walk([&](Instruction& read) {
    is_innermost &= !read.is(Op::Loop);
    if (!read.is(Op::Read) || !is_supplied_by_host(read.operand(0)->type()->space)) return;
    for (const Value* index : read.path())
      shape.gathers |= uniformity.is_varying(index) && !is_likely_consecutive(index);
  });
  if (is_innermost) shape.largest_body = std::max(shape.largest_body, code_size(loop.region()));
}

Shape shape_of(Module& module) {
  LaneModel model(module, module.entry.threads_in_group() % most_divergent_lanes == 0);
  Shape shape;
  for (Function* function : callees_first(module)) {
    Uniformity uniformity(*function, model);
    shape.size += code_size(function->body());
    shape.may_share_indices |= find_likely_shared_index(function->body(), uniformity) != nullptr;
    function->body().walk([&](Instruction& instruction) {
      if (instruction.is(Op::Allocate)) shape.local_bytes += sizeof(float) * scalar_count(instruction.type()->element);
      if (instruction.is(Op::Loop)) measure_loop(instruction, uniformity, shape);
      shape.has_barrier |= instruction.is(Op::Barrier);
    });
  }
  return shape;
}

}  // namespace

uint32_t choose_parts(Module& module, uint32_t width) {
  Shape shape = shape_of(module);
  // Each packet of a group is a fiber, and pays for every barrier and for every sum into shared memory.
  if (shape.has_barrier && shape.size <= largest_code) {
    uint32_t lanes = std::min(std::bit_floor(module.entry.threads_in_group()), most_lanes_at_barriers);
    return std::clamp(lanes / width, 1U, most_parts);
  }
  // A gather keeps the processor busy by itself.
  if (shape.gathers && !shape.may_share_indices) return 1;
  auto fits = [&](uint32_t parts) {
    return shape.size * parts <= largest_code && shape.local_bytes * width * parts <= most_local_bytes &&
           (width * parts <= most_divergent_lanes || (shape.has_loop && !shape.diverges));
  };
  uint32_t parts = shape.largest_body > largest_body_for_most_parts ? most_parts / 2 : most_parts;
  while (parts > 1 && !fits(parts)) parts /= 2;
  return parts;
}

}  // namespace ombre::cpu
