#pragma once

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

/// Whether the kernel never sees the floats in `memory`, so that a part of each sum may be kept elsewhere until it
/// ends. A struct's integers may be updated meanwhile.
inline bool is_only_summed_into(const ir::Value& memory) {
  return llvm::all_of(memory.uses(), [&](const ir::Use* use) {
    const ir::Instruction& user = *use->user();
    bool updates_integer = is_update(user) && user.type()->is_integer() && memory.type()->space != ir::Space::RWBytes;
    return user.is(ir::Op::Length) || adds_floats_blindly(user) || updates_integer;
  });
}

}  // namespace ombre
