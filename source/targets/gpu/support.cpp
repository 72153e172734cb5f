#include "targets/gpu/support.h"

#include <fmt/core.h>

#include "base/diagnostics.h"

namespace ombre::gpu {

using namespace ir;

std::string_view target_name(Target target) {
  constexpr std::string_view names[] = {"SPIR-V", "HLSL", "CUDA"};
  return names[static_cast<int>(target)];
}

void fail_unsupported(Location location, Target target, std::string_view what, std::string fix) {
  fail(location, "unsupported", fmt::format("the {} target does not support {}", target_name(target), what),
       std::move(fix));
}

std::vector<Instruction*> all_instructions(Module& module) {
  std::vector<Instruction*> instructions;
  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& instruction) { instructions.push_back(&instruction); });
  }
  return instructions;
}

bool has_op(Module& module, Op op) {
  return llvm::any_of(all_instructions(module), [&](const Instruction* each) { return each->is(op); });
}

void when(Builder& builder, Value* condition, llvm::function_ref<void(Builder&)> fill) {
  Instruction& branch = builder.branch(condition);
  Builder inside(branch.region(0), builder.location);
  fill(inside);
  inside.yield();
  Builder(branch.region(1), builder.location).yield();
}

Value* component(Builder& builder, Value* value, uint32_t index) {
  if (Instruction* splat = defined_by(value, Op::Splat)) return splat->operand(0);
  return value->type()->is_scalar() ? value : builder.extract_at(value, index);
}

Value* reinterpret(Builder& builder, Value* value, ScalarKind to) {
  if (value->type()->scalar == to) return value;
  if (value->type()->is_bool() || to == ScalarKind::Bool) return builder.convert(value, to);
  return builder.value(Op::Bitcast, builder.types().vector(to, value->type()->width()), {value});
}

ScalarKind widened(ScalarKind kind) {
  if (byte_size(kind) > 4) return kind;
  return is_float(kind) ? ScalarKind::F32 : is_signed(kind) ? ScalarKind::I32 : ScalarKind::U32;
}

Values to_words(Builder& builder, Value* scalar) {
  ScalarKind kind = scalar->type()->scalar;
  if (byte_size(kind) <= 4) return {reinterpret(builder, builder.convert(scalar, widened(kind)), ScalarKind::U32)};
  Value* bits = reinterpret(builder, scalar, ScalarKind::U64);
  Value* high = builder.apply(Op::Shr, {bits, builder.module().integer(bits->type(), 32)});
  return {builder.convert(bits, ScalarKind::U32), builder.convert(high, ScalarKind::U32)};
}

Value* from_words(Builder& builder, ArrayRef<Value*> words, ScalarKind kind) {
  if (words.size() == 1) return builder.convert(reinterpret(builder, words[0], widened(kind)), kind);
  Value* high = builder.convert(words[1], ScalarKind::U64);
  high = builder.apply(Op::Shl, {high, builder.module().integer(high->type(), 32)});
  return reinterpret(builder, builder.apply(Op::Or, {high, builder.convert(words[0], ScalarKind::U64)}), kind);
}

Value* atomic_update(Builder& builder, Op op, Value* old, const Values& operands) {
  switch (op) {
    case Op::AtomicMin: return builder.apply(Op::Min, {old, operands[0]});
    case Op::AtomicMax: return builder.apply(Op::Max, {old, operands[0]});
    case Op::AtomicAnd: return builder.apply(Op::And, {old, operands[0]});
    case Op::AtomicOr: return builder.apply(Op::Or, {old, operands[0]});
    case Op::AtomicXor: return builder.apply(Op::Xor, {old, operands[0]});
    case Op::AtomicExchange: return operands[0];
    case Op::AtomicCompareExchange: return builder.select(builder.apply(Op::Eq, {old, operands[0]}), operands[1], old);
    default: return builder.add(old, operands[0]);
  }
}

std::string primitive_name(const Type* type) {
  constexpr std::string_view names[] = {"bool",     "int8_t", "int16_t",  "int",  "int64_t", "uint8_t",
                                        "uint16_t", "uint",   "uint64_t", "half", "float",   "double"};
  std::string name(names[static_cast<int>(type->scalar)]);
  return type->is_vector() ? name + std::to_string(type->length) : name;
}

}  // namespace ombre::gpu
