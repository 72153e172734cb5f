#pragma once

#include "analysis/uniformity.h"
#include "ir/module.h"

namespace ombre {

/// An *update* is an atomic that stands for the source's plain `buffer[i] += x` or one of its kin; see
/// passes/make_updates_atomic.h. It promises less than an atomic that the source spells out: a plain read of its place
/// by another invocation is a race. So it is marked, by a literal.
inline bool is_update(const ir::Instruction& instruction) {
  return info(instruction.op()).rule == ir::TypeRule::Atomic && !instruction.attributes.literals.empty();
}

inline ir::Attributes update_attributes() { return {.literals = {1}}; }

/// Whether `instruction` adds floats to memory, and nothing asks what was there.
inline bool adds_floats_blindly(const ir::Instruction& instruction) {
  bool adds = instruction.is(ir::Op::Accumulate) || (instruction.is(ir::Op::AtomicAdd) && !instruction.has_uses());
  return adds && instruction.operand(1)->type()->innermost()->is_float();
}

/// Whether `index` is made, in at most `depth` steps, from a number that tells the groups apart.
inline bool differs_between_groups(const ir::Value* index, int depth) {
  const ir::Instruction* step = index->definition();
  if (!step || depth == 0) return false;
  if (step->is(ir::Op::ElementIndex) || step->is(ir::Op::DispatchThreadId) || step->is(ir::Op::GroupId)) return true;
  return llvm::any_of(step->operands(), [&](const ir::Value* part) { return differs_between_groups(part, depth - 1); });
}

/// Whether each invocation probably has the element to itself. Every group goes to the same `buffer[lane]`.
inline bool is_likely_at_own_element(const ir::Instruction& access) {
  ir::Values path = access.path();
  return !path.empty() && is_likely_consecutive(path.front()) && differs_between_groups(path.front(), 8);
}

/// Whether the kernel never sees the floats in `memory`, so that a part of each sum may be kept elsewhere until it
/// ends. A struct's integers may be updated meanwhile.
inline bool is_only_summed_into(const ir::Value& memory) {
  return llvm::all_of(memory.uses(), [&](const ir::Use* use) {
    const ir::Instruction& user = *use->user();
    bool updates_integer = is_update(user) && user.type()->is_integer() && memory.type()->space != ir::Space::RWBytes;
    return user.is(ir::Op::Length) || adds_floats_blindly(user) || updates_integer;
  });
}

/// Whether `memory` is the gradient of a buffer that the kernel writes, and many invocations may add to one of its
/// floats. The reverse of a read adds to it, that of a write takes the sum by an exchange, and that of an addition
/// reads it. A part of a sum may be kept elsewhere here too, if those two look there. Without a race, only the group
/// that added will look.
inline bool is_summed_and_seen(const ir::Value& memory) {
  if (memory.type()->space != ir::Space::RWBuffer) return false;
  bool is_seen = false;
  bool may_be_busy = false;
  for (const ir::Use* use : memory.uses()) {
    const ir::Instruction& user = *use->user();
    if (user.is(ir::Op::AtomicAdd) && !is_update(user)) {
      may_be_busy |=
          user.attributes.is_reversed && user.type()->scalar == ScalarKind::F32 && !is_likely_at_own_element(user);
      is_seen |= user.has_uses();
    } else if (user.is(ir::Op::AtomicExchange) ? ir::is_zero(user.operand(1))
                                               : user.is(ir::Op::Read) && user.type()->is_primitive()) {
      is_seen = true;
    } else if (!user.is(ir::Op::Length)) {
      return false;
    }
  }
  return is_seen && may_be_busy;
}

}  // namespace ombre
