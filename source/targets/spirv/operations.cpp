#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/NonSemanticDebugPrintf.h>

#include "base/diagnostics.h"
#include "targets/gpu/stored_form.h"
#include "targets/gpu/support.h"
#include "targets/spirv/function_emitter.h"

namespace ombre::spirv {

using namespace ir;

namespace {

using enum spv::Op;

/// One choice for each class of operand.
template <typename T>
struct ByKind {
  T of_float;
  T of_signed = {};
  T of_unsigned = {};
  T of_bool = {};

  T operator[](ScalarKind kind) const {
    return is_float(kind) ? of_float : is_signed(kind) ? of_signed : is_unsigned(kind) ? of_unsigned : of_bool;
  }
};

const std::map<Op, ByKind<spv::Op>> core_instructions = {
    {Op::Add, {OpFAdd, OpIAdd, OpIAdd}},
    {Op::Sub, {OpFSub, OpISub, OpISub}},
    {Op::Mul, {OpFMul, OpIMul, OpIMul}},
    {Op::Div, {OpFDiv, OpSDiv, OpUDiv}},
    {Op::Rem, {OpFRem, OpSRem, OpUMod}},
    {Op::Neg, {OpFNegate, OpSNegate, OpSNegate}},
    {Op::And, {OpNop, OpBitwiseAnd, OpBitwiseAnd, OpLogicalAnd}},
    {Op::Or, {OpNop, OpBitwiseOr, OpBitwiseOr, OpLogicalOr}},
    {Op::Xor, {OpNop, OpBitwiseXor, OpBitwiseXor, OpLogicalNotEqual}},
    {Op::Not, {OpNop, OpNot, OpNot, OpLogicalNot}},
    {Op::Shl, {OpNop, OpShiftLeftLogical, OpShiftLeftLogical}},
    {Op::Shr, {OpNop, OpShiftRightArithmetic, OpShiftRightLogical}},
    {Op::CountBits, {OpNop, OpNop, OpBitCount}},
    {Op::ReverseBits, {OpNop, OpNop, OpBitReverse}},
    {Op::Eq, {OpFOrdEqual, OpIEqual, OpIEqual, OpLogicalEqual}},
    {Op::Ne, {OpFUnordNotEqual, OpINotEqual, OpINotEqual, OpLogicalNotEqual}},
    {Op::Lt, {OpFOrdLessThan, OpSLessThan, OpULessThan}},
    {Op::Le, {OpFOrdLessThanEqual, OpSLessThanEqual, OpULessThanEqual}},
    {Op::Gt, {OpFOrdGreaterThan, OpSGreaterThan, OpUGreaterThan}},
    {Op::Ge, {OpFOrdGreaterThanEqual, OpSGreaterThanEqual, OpUGreaterThanEqual}},
    {Op::Select, {OpNop, OpNop, OpNop, OpSelect}},
    {Op::Bitcast, {OpBitcast, OpBitcast, OpBitcast}},
    {Op::AtomicAdd, {OpAtomicFAddEXT, OpAtomicIAdd, OpAtomicIAdd}},
    {Op::AtomicMin, {OpNop, OpAtomicSMin, OpAtomicUMin}},
    {Op::AtomicMax, {OpNop, OpAtomicSMax, OpAtomicUMax}},
    {Op::AtomicAnd, {OpNop, OpAtomicAnd, OpAtomicAnd}},
    {Op::AtomicOr, {OpNop, OpAtomicOr, OpAtomicOr}},
    {Op::AtomicXor, {OpNop, OpAtomicXor, OpAtomicXor}},
    {Op::AtomicExchange, {OpAtomicExchange, OpAtomicExchange, OpAtomicExchange}},
    {Op::WaveSum, {OpGroupNonUniformFAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd}},
    {Op::WavePrefixSum, {OpGroupNonUniformFAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd}},
    {Op::WaveMin, {OpGroupNonUniformFMin, OpGroupNonUniformSMin, OpGroupNonUniformUMin}},
    {Op::WaveMax, {OpGroupNonUniformFMax, OpGroupNonUniformSMax, OpGroupNonUniformUMax}},
};

const std::map<Op, ByKind<GLSLstd450>> glsl_instructions = {
    {Op::Abs, {GLSLstd450FAbs, GLSLstd450SAbs}},
    {Op::Min, {GLSLstd450NMin, GLSLstd450SMin, GLSLstd450UMin}},
    {Op::Max, {GLSLstd450NMax, GLSLstd450SMax, GLSLstd450UMax}},
    {Op::HighestBit, {GLSLstd450Bad, GLSLstd450Bad, GLSLstd450FindUMsb}},
    {Op::LowestBit, {GLSLstd450Bad, GLSLstd450Bad, GLSLstd450FindILsb}},
    {Op::Floor, {GLSLstd450Floor}},
    {Op::Ceil, {GLSLstd450Ceil}},
    {Op::Trunc, {GLSLstd450Trunc}},
    {Op::Round, {GLSLstd450RoundEven}},
    {Op::Fma, {GLSLstd450Fma}},
    {Op::Sqrt, {GLSLstd450Sqrt}},
    {Op::Rsqrt, {GLSLstd450InverseSqrt}},
    {Op::Exp, {GLSLstd450Exp}},
    {Op::Exp2, {GLSLstd450Exp2}},
    {Op::Log, {GLSLstd450Log}},
    {Op::Log2, {GLSLstd450Log2}},
    {Op::Pow, {GLSLstd450Pow}},
    {Op::Sin, {GLSLstd450Sin}},
    {Op::Cos, {GLSLstd450Cos}},
    {Op::Tan, {GLSLstd450Tan}},
    {Op::Asin, {GLSLstd450Asin}},
    {Op::Acos, {GLSLstd450Acos}},
    {Op::Atan, {GLSLstd450Atan}},
    {Op::Atan2, {GLSLstd450Atan2}},
    {Op::Sinh, {GLSLstd450Sinh}},
    {Op::Cosh, {GLSLstd450Cosh}},
    {Op::Tanh, {GLSLstd450Tanh}},
};

const std::map<Op, spv::BuiltIn> thread_built_ins = {{Op::DispatchThreadId, spv::BuiltIn::GlobalInvocationId},
                                                     {Op::GroupThreadId, spv::BuiltIn::LocalInvocationId},
                                                     {Op::GroupId, spv::BuiltIn::WorkgroupId},
                                                     {Op::GroupCount, spv::BuiltIn::NumWorkgroups}};

constexpr uint32_t all_memory =
    word(spv::MemorySemanticsMask::AcquireRelease) | word(spv::MemorySemanticsMask::UniformMemory) |
    word(spv::MemorySemanticsMask::WorkgroupMemory) | word(spv::MemorySemanticsMask::ImageMemory);

}  // namespace

Id FunctionEmitter::emit_extended(uint32_t glsl_instruction, const Type* type, Words operands) {
  operands.insert(operands.begin(), {writer_.import("GLSL.std.450"), glsl_instruction});
  return emit(OpExtInst, type, std::move(operands));
}

Id FunctionEmitter::convert(Id value, const Type* from, const Type* to) {
  if (from == to) return value;
  if (to->is_bool()) return emit(core_instructions.at(Op::Ne)[from->scalar], to, {value, id(module_.zero(from))});
  if (from->is_bool()) {
    Constant* one = to->is_float() ? module_.real(to, 1) : module_.integer(to, 1);
    return emit(OpSelect, to, {value, id(one), id(module_.zero(to))});
  }
  if (to->is_float()) return emit(ByKind<spv::Op>{OpFConvert, OpConvertSToF, OpConvertUToF}[from->scalar], to, {value});
  if (from->is_float()) return emit(is_signed(to->scalar) ? OpConvertFToS : OpConvertFToU, to, {value});
  if (byte_size(from->scalar) == byte_size(to->scalar)) return emit(OpBitcast, to, {value});
  if (is_signed(from->scalar)) return emit(OpSConvert, to, {value});
  const Type* unsigned_type = module_.types.vector(gpu::bits_kind(to->scalar), to->width());
  return convert(emit(OpUConvert, unsigned_type, {value}), unsigned_type, to);
}

Id FunctionEmitter::emit_elementwise(const Instruction& instruction) {
  Words operands = ids(instruction.operands());
  const Type* from = instruction.operand(0)->type();
  const Type* type = instruction.type();
  if (auto core = core_instructions.find(instruction.op()); core != core_instructions.end()) {
    ensure(core->second[from->scalar] != OpNop, "SPIR-V has no instruction for an op on this type");
    Id result = emit(core->second[from->scalar], type, operands);
    // Without this, a driver may take the product for zero, though the other factor is infinite or a NaN.
    if (instruction.is(Op::Mul) && type->is_float() && llvm::any_of(instruction.operands(), is_zero)) {
      writer_.decorate(result, spv::Decoration::NoContraction);
    }
    return result;
  }
  if (instruction.is(Op::Convert)) return convert(operands[0], from, type);
  const Type* pair = module_.types.vector(ScalarKind::F32, 2);
  if (instruction.is(Op::PackHalf)) {
    Id both = emit(OpCompositeConstruct, pair, {operands[0], id(module_.zero(from))});
    return emit_extended(GLSLstd450PackHalf2x16, type, {both});
  }
  if (instruction.is(Op::UnpackHalf)) {
    return emit(OpCompositeExtract, type, {emit_extended(GLSLstd450UnpackHalf2x16, pair, operands), 0});
  }
  Id result = emit_extended(glsl_instructions.at(instruction.op())[from->scalar], type, operands);
  // Without this, a driver may take a chain of them apart and regroup it.
  if (instruction.is(Op::Fma)) writer_.decorate(result, spv::Decoration::NoContraction);
  return result;
}

Variable FunctionEmitter::variable(const Value* memory) {
  return isa<Global>(memory) ? variables_.of(memory) : Variable{id(memory)};
}

Id FunctionEmitter::load_built_in(spv::BuiltIn built_in, const Type* type) {
  return emit(OpLoad, type, {variables_.built_in(built_in, type)});
}

/// Adds the alignment that a load or a store through a buffer's address must state.
Words FunctionEmitter::aligned(Words operands, const Instruction& access, const Type* type) {
  if (variable(access.operand(0)).storage != spv::StorageClass::PhysicalStorageBuffer) return operands;
  operands.insert(operands.end(), {word(spv::MemoryAccessMask::Aligned), byte_size(type->scalar)});
  return operands;
}

/// Only the entry point reads the table. Mesa 26's lavapipe runs a call in which no lane is active, would read the
/// table there as zeros, and would then load from that address.
void FunctionEmitter::copy_addresses() {
  const AddressTable& table = variables_.address_table();
  for (uint32_t position = 0; position < table.copies.size(); ++position) {
    Id pair = writer_.type(module_.types.vector(ScalarKind::U32, 2));
    Id entry = emit(OpAccessChain, writer_.pointer_type(spv::StorageClass::StorageBuffer, pair),
                    {table.id, writer_.u32(0), writer_.u32(position)});
    emit_effect(OpStore, {table.copies[position], emit(OpLoad, pair, {entry})});
  }
}

Id FunctionEmitter::load_address(const Variable& buffer) {
  return emit(OpBitcast, buffer.address_type, {emit(OpLoad, module_.types.vector(ScalarKind::U32, 2), {buffer.id})});
}

Id FunctionEmitter::pointer(const Instruction& access) {
  Variable root = variable(access.operand(0));
  if (root.address_type) root.id = values_.at(access.operand(0));
  Words operands = {root.id};
  if (root.is_in_block) operands.push_back(id(module_.i32(0)));
  for (Id index : ids(access.path())) operands.push_back(index);
  if (operands.size() == 1) return root.id;
  Id pointee = writer_.type(type_at(access.operand(0)->type()->element, access.path()));
  return emit(OpAccessChain, writer_.pointer_type(root.storage, pointee), operands);
}

Id FunctionEmitter::emit_read(const Instruction& instruction) {
  Variable root = variable(instruction.operand(0));
  const Type* type = instruction.type();
  if (root.is_value) return emit(OpCopyObject, type, {root.id});
  Id value = emit(OpLoad, type, aligned({pointer(instruction)}, instruction, type));
  if (!root.base) return value;
  writer_.require(spv::Capability::DrawParameters);
  return emit(OpISub, type, {value, load_built_in(*root.base, module_.types.i32())});
}

Id FunctionEmitter::emit_atomic(const Instruction& instruction) {
  const Type* type = instruction.type();
  bool is_wide = byte_size(type->scalar) == 8;
  if (type->is_float() && instruction.is(Op::AtomicAdd)) {
    writer_.require("SPV_EXT_shader_atomic_float_add");
    writer_.require(is_wide ? spv::Capability::AtomicFloat64AddEXT : spv::Capability::AtomicFloat32AddEXT);
  } else if (is_wide && type->is_integer()) {
    writer_.require(spv::Capability::Int64Atomics);
  }
  bool is_in_group = instruction.operand(0)->type()->space == Space::Group;
  Id scope = writer_.u32(word(is_in_group ? spv::Scope::Workgroup : spv::Scope::Device));
  Id relaxed = writer_.u32(word(spv::MemorySemanticsMask::MaskNone));
  Id place = pointer(instruction);
  Id first = id(instruction.operand(1));
  if (instruction.is(Op::AtomicCompareExchange)) {
    return emit(OpAtomicCompareExchange, type, {place, scope, relaxed, relaxed, id(instruction.operand(2)), first});
  }
  return emit(core_instructions.at(instruction.op())[type->scalar], type, {place, scope, relaxed, first});
}

Id FunctionEmitter::emit_wave_operation(const Instruction& instruction) {
  writer_.require(spv::Capability::GroupNonUniform);
  Id wave = writer_.u32(word(spv::Scope::Subgroup));
  const Type* type = instruction.type();
  Words operands = ids(instruction.operands());
  auto across_wave = [&](spv::Op op, spv::Capability capability) {
    writer_.require(capability);
    operands.insert(operands.begin(), wave);
    return emit(op, type, operands);
  };
  switch (instruction.op()) {
    case Op::WaveLaneIndex: return load_built_in(spv::BuiltIn::SubgroupLocalInvocationId, type);
    case Op::WaveLaneCount: return load_built_in(spv::BuiltIn::SubgroupSize, type);
    case Op::WaveIsFirstLane: return across_wave(OpGroupNonUniformElect, spv::Capability::GroupNonUniform);
    case Op::WaveAllEqual: return across_wave(OpGroupNonUniformAllEqual, spv::Capability::GroupNonUniformVote);
    case Op::WaveBallot: return across_wave(OpGroupNonUniformBallot, spv::Capability::GroupNonUniformBallot);
    case Op::WaveRead: return across_wave(OpGroupNonUniformShuffle, spv::Capability::GroupNonUniformShuffle);
    default:
      bool is_prefix = instruction.is(Op::WavePrefixSum);
      operands.insert(operands.begin(),
                      word(is_prefix ? spv::GroupOperation::ExclusiveScan : spv::GroupOperation::Reduce));
      return across_wave(core_instructions.at(instruction.op())[type->scalar],
                         spv::Capability::GroupNonUniformArithmetic);
  }
}

void FunctionEmitter::emit_print(const Instruction& instruction) {
  writer_.require("SPV_KHR_non_semantic_info");
  Words operands = {writer_.import("NonSemantic.DebugPrintf"), NonSemanticDebugPrintfDebugPrintf,
                    writer_.string(instruction.attributes.text)};
  for (Id argument : ids(instruction.operands())) operands.push_back(argument);
  emit(OpExtInst, writer_.plain_type(OpTypeVoid), operands);
}

Id FunctionEmitter::emit_operation(const Instruction& instruction) {
  Op op = instruction.op();
  if (is_elementwise(op)) return emit_elementwise(instruction);
  if (gpu::is_atomic(instruction)) return emit_atomic(instruction);
  if (gpu::is_wave_operation(op)) return emit_wave_operation(instruction);
  if (info(op).rule == TypeRule::Texture) return emit_texture_operation(instruction);
  const Type* type = instruction.results().empty() ? nullptr : instruction.type();
  if (thread_built_ins.contains(op)) return load_built_in(thread_built_ins.at(op), type);

  auto operand = [&](size_t index) { return id(instruction.operand(index)); };
  auto literal = [&](size_t index) { return uint32_t(*constant_integer(instruction.operand(index))); };
  switch (op) {
    case Op::Construct: return emit(OpCompositeConstruct, type, ids(instruction.operands()));
    case Op::Splat: return emit(OpCompositeConstruct, type, Words(type->length, operand(0)));
    case Op::Extract: return emit(OpCompositeExtract, type, {operand(0), literal(1)});
    case Op::Insert: return emit(OpCompositeInsert, type, {operand(1), operand(0), literal(2)});
    case Op::Undefined: return emit(OpUndef, type, {});
    case Op::Swizzle: {
      Words operands(2, operand(0));
      operands.insert(operands.end(), instruction.attributes.literals.begin(), instruction.attributes.literals.end());
      return emit(OpVectorShuffle, type, operands);
    }
    case Op::Read: return emit_read(instruction);
    case Op::Write:
      emit_effect(OpStore, aligned({pointer(instruction), operand(1)}, instruction, instruction.operand(1)->type()));
      return 0;
    case Op::Length: return emit(OpArrayLength, type, {variable(instruction.operand(0)).id, 0});
    case Op::Barrier: {
      Id group = writer_.u32(word(spv::Scope::Workgroup));
      emit_effect(OpControlBarrier, {group, group, writer_.u32(all_memory)});
      return 0;
    }
    case Op::Fence:
      emit_effect(OpMemoryBarrier, {writer_.u32(word(spv::Scope::Device)), writer_.u32(all_memory)});
      return 0;
    case Op::Print: emit_print(instruction); return 0;
    case Op::Ddx:
    case Op::Ddy: {
      const Type* single = module_.types.vector(ScalarKind::F32, type->width());
      return convert(emit(op == Op::Ddx ? OpDPdx : OpDPdy, single, {convert(operand(0), type, single)}), single, type);
    }
    default: throw InternalError("the op '" + std::string(info(op).name) + "' reached the SPIR-V emitter");
  }
}

}  // namespace ombre::spirv
