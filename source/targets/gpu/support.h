#pragma once

#include <string_view>
#include <vector>

#include "ir/builder.h"
#include "targets/gpu/kernel.h"

namespace ombre::gpu {

std::string_view target_name(Target target);

/// Stops with an error that says that `target` lacks `what`.
[[noreturn]] void fail_unsupported(Location location, Target target, std::string_view what, std::string fix = {});

/// A snapshot of the instructions of every function, each before those that it holds.
std::vector<ir::Instruction*> all_instructions(ir::Module& module);
bool has_op(ir::Module& module, ir::Op op);

/// Whether `instruction` reads or writes memory by a path. Its first operand is then the memory.
inline bool is_access(const ir::Instruction& instruction) {
  return instruction.has(ir::Indexes) && instruction.has(ir::Reads | ir::Writes);
}

inline bool is_atomic(const ir::Instruction& instruction) {
  ir::TypeRule rule = ir::info(instruction.op()).rule;
  return rule == ir::TypeRule::Atomic || rule == ir::TypeRule::AtomicCompare;
}

inline bool adds_floats_to_buffer(const ir::Instruction& instruction) {
  return instruction.is(ir::Op::Accumulate) && instruction.operand(0)->type()->space == ir::Space::RWBuffer &&
         instruction.operand(1)->type()->innermost()->scalar == ScalarKind::F32;
}

inline bool is_wave_operation(ir::Op op) { return op >= ir::Op::WaveSum && op <= ir::Op::WaveLaneCount; }

/// Whether it is a buffer whose length is known only at run time.
inline bool has_length(const ir::Global& global) { return global.contents()->is_unsized(); }

/// Adds an `if` with no results and no else, whose body `fill` makes.
void when(ir::Builder& builder, ir::Value* condition, llvm::function_ref<void(ir::Builder&)> fill);

/// Component `index` of a vector; a scalar stands for itself.
ir::Value* component(ir::Builder& builder, ir::Value* value, uint32_t index);

/// The same bits as another kind of that size. A bool is 0 or 1.
ir::Value* reinterpret(ir::Builder& builder, ir::Value* value, ScalarKind to);

/// A scalar as u32 values: two for 64 bits, the low one first, else one, of the scalar widened to 32 bits.
ir::Values to_words(ir::Builder& builder, ir::Value* scalar);
ir::Value* from_words(ir::Builder& builder, ir::ArrayRef<ir::Value*> words, ScalarKind kind);

/// The 32-bit kind that holds every value of a bool or a narrower kind; any other kind itself.
ScalarKind widened(ScalarKind kind);

/// What an atomic or an `accumulate` stores where it finds `old`. `operands` are its own, after the memory.
ir::Value* atomic_update(ir::Builder& builder, ir::Op op, ir::Value* old, const ir::Values& operands);

/// The language's name for a scalar or a vector type, such as "float3".
std::string primitive_name(const ir::Type* type);

}  // namespace ombre::gpu
