#include "autodiff/final_elements.h"

#include <algorithm>
#include <optional>

#include "analysis/ranges.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

std::optional<AffineIndex> as_affine(const Value* value, Loop loop, int depth = 0) {
  constexpr int deepest = 6;
  constexpr int64_t largest = 1 << 20;  // keeps the arithmetic here from overflowing
  if (value == loop.index()) return AffineIndex{1, 0};
  if (!value->type()->is_scalar() || !value->type()->is_integer() || byte_size(value->type()->scalar) != 4) return {};
  if (std::optional<int64_t> constant = constant_integer(value)) return AffineIndex{0, static_cast<int32_t>(*constant)};
  const Instruction* definition = value->definition();
  if (!definition || depth == deepest || !is_elementwise(definition->op())) return {};
  std::optional<AffineIndex> a = as_affine(definition->operand(0), loop, depth + 1);
  if (!a || definition->is(Op::Convert)) return a;
  if (definition->operand_count() != 2) return {};
  std::optional<AffineIndex> b = as_affine(definition->operand(1), loop, depth + 1);
  if (!b || std::max({std::abs(a->stride), std::abs(a->offset), std::abs(b->stride), std::abs(b->offset)}) > largest) {
    return {};
  }
  if (definition->is(Op::Add)) return AffineIndex{a->stride + b->stride, a->offset + b->offset};
  if (definition->is(Op::Sub)) return AffineIndex{a->stride - b->stride, a->offset - b->offset};
  if (!definition->is(Op::Mul) || b->stride != 0) return {};
  return AffineIndex{a->stride * b->offset, a->offset * b->offset};
}

/// The index of an `extract` or an `insert`, if it is affine and never out of range.
std::optional<AffineIndex> index_of(const Instruction& access, Loop loop) {
  if (access.path().size() != 1 || !is_in_bounds(access)) return {};
  return as_affine(access.path().front(), loop);
}

struct Update {
  Instruction* insert;
  AffineIndex at;
};

/// The updates that make the next value of a carried array, in order; none if anything else changes it.
std::vector<Update> updates_of(Loop loop, size_t number) {
  std::vector<Update> updates;
  for (Value* version = loop.next(number); version != loop.carried(number);) {
    Instruction* insert = defined_by(version, Op::Insert);
    std::optional<AffineIndex> at = insert ? index_of(*insert, loop) : std::nullopt;
    if (!at || at->stride == 0 || insert->parent() != &loop.body()) return {};
    updates.push_back({insert, *at});
    version = insert->operand(0);
  }
  std::reverse(updates.begin(), updates.end());
  return updates;
}

/// Whether element `at` keeps the value that it has once the first `done` updates of its trip have run.
bool is_final(AffineIndex at, const std::vector<Update>& updates, size_t done) {
  for (size_t index = 0; index < updates.size(); ++index) {
    AffineIndex written = updates[index].at;
    if (written.stride != at.stride) return false;
    int64_t distance = at.offset - written.offset;
    if (distance % at.stride != 0) continue;
    int64_t trips_later = distance / at.stride;
    if (trips_later > 0 || (trips_later == 0 && index >= done)) return false;
  }
  return true;
}

void find_in_array(Loop loop, size_t number, std::vector<FinalElement>& found) {
  std::vector<Update> updates = updates_of(loop, number);
  if (updates.empty()) return;
  for (size_t done = 0; done <= updates.size(); ++done) {
    auto consider = [&](Value* value, std::optional<AffineIndex> at) {
      bool is_own = value->region() == &loop.body() && value != loop.index();
      if (is_own && at && is_final(*at, updates, done)) found.push_back({value, loop.result(number), *at});
    };
    if (done > 0) consider(updates[done - 1].insert->operand(1), updates[done - 1].at);
    const Value* version = done > 0 ? updates[done - 1].insert->result() : loop.carried(number);
    for (const Use* use : version->uses()) {
      if (use->user()->is(Op::Extract)) consider(use->user()->result(), index_of(*use->user(), loop));
    }
  }
}

}  // namespace

Value* FinalElement::read_back(Builder& builder, Value* index) const {
  Module& module = builder.module();
  Value* element =
      builder.extract(array, {builder.add(builder.mul(index, module.i32(at.stride)), module.i32(at.offset))});
  element->name = value->name;
  return element;
}

std::vector<FinalElement> find_final_elements(Loop loop) {
  std::vector<FinalElement> found;
  std::optional<int64_t> count = constant_integer(loop.count());
  if (!count || loop.may_exit_early()) return found;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    // An outer loop may have to save the whole array, which a loop over a small part of it is not worth.
    const Type* type = loop.carried(number)->type();
    if (type->is_array() && 4 * *count >= type->length) find_in_array(loop, number, found);
  }
  return found;
}

}  // namespace ombre::autodiff
