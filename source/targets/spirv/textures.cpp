#include "targets/spirv/function_emitter.h"

namespace ombre::spirv {

using namespace ir;
using enum spv::Op;
using Operands = spv::ImageOperandsMask;

/// An image always gives four 32-bit components, of which `type` may want fewer or narrower ones.
Id FunctionEmitter::to_texel(Id four, const Value* texture, const Type* type) {
  const Type* wide = module_.types.vector(sampled_kind(texture), type->width());
  Words first_components = {four, four, 0, 1, 2};
  first_components.resize(2 + type->width());
  Id kept = type->width() == 4  ? four
            : type->is_scalar() ? emit(OpCompositeExtract, wide, {four, 0})
                                : emit(OpVectorShuffle, wide, first_components);
  return convert(kept, wide, type);
}

Id FunctionEmitter::emit_sample(const Instruction& instruction, Id image) {
  const Value* texture = instruction.operand(0);
  Id sampler = emit(OpLoad, writer_.plain_type(OpTypeSampler), {variable(instruction.operand(1)).id});
  Id combined_type = writer_.plain_type(OpTypeSampledImage, {variables_.image_type(texture)});
  Words operands = {emit(OpSampledImage, combined_type, {image, sampler}), id(instruction.operand(2))};

  // What the op's row lists is either an operand of the instruction, or an image operand after a mask.
  size_t fixed_count = info(instruction.op()).min_operands;
  Words extras = ids(instruction.operands(3));
  uint32_t mask = instruction.operand_count() > fixed_count ? word(Operands::ConstOffset) : 0;
  bool compares = instruction.is(Op::SampleCompare) || instruction.is(Op::SampleCompareLevelZero);
  if (compares || instruction.is(Op::Gather)) {
    operands.push_back(extras.front());
    extras.erase(extras.begin());
  }
  spv::Op op = OpImageSampleExplicitLod;
  switch (instruction.op()) {
    case Op::SampleBias: mask |= word(Operands::Bias); [[fallthrough]];
    case Op::Sample: op = OpImageSampleImplicitLod; break;
    case Op::SampleLevel: mask |= word(Operands::Lod); break;
    case Op::SampleGrad: mask |= word(Operands::Grad); break;
    case Op::SampleCompare: op = OpImageSampleDrefImplicitLod; break;
    case Op::Gather: op = OpImageGather; break;
    default:
      op = OpImageSampleDrefExplicitLod;
      mask |= word(Operands::Lod);
      extras.insert(extras.begin(), id(module_.zero(module_.types.f32())));
  }
  if (mask) operands.push_back(mask);
  operands.insert(operands.end(), extras.begin(), extras.end());
  if (compares) return emit(op, instruction.type(), operands);
  return to_texel(emit(op, four_sampled(texture), operands), texture, instruction.type());
}

Id FunctionEmitter::emit_texture_operation(const Instruction& instruction) {
  const Value* texture = instruction.operand(0);
  bool is_storage = is_writable(texture->type()->space);
  Id image = emit(OpLoad, variables_.image_type(texture), {variable(texture).id});
  auto operand = [&](size_t index) { return id(instruction.operand(index)); };
  switch (instruction.op()) {
    case Op::ReadTexel: {
      if (is_storage) writer_.require(spv::Capability::StorageImageReadWithoutFormat);
      Id four = is_storage
                    ? emit(OpImageRead, four_sampled(texture), {image, operand(1)})
                    : emit(OpImageFetch, four_sampled(texture), {image, operand(1), word(Operands::Lod), operand(2)});
      return to_texel(four, texture, instruction.type());
    }
    case Op::WriteTexel: {
      writer_.require(spv::Capability::StorageImageWriteWithoutFormat);
      const Type* type = instruction.operand(2)->type();
      Id texel = convert(operand(2), type, module_.types.vector(sampled_kind(texture), type->width()));
      emit_effect(OpImageWrite, {image, operand(1), texel});
      return 0;
    }
    case Op::TextureSize:
      writer_.require(spv::Capability::ImageQuery);
      return is_storage ? emit(OpImageQuerySize, instruction.type(), {image})
                        : emit(OpImageQuerySizeLod, instruction.type(), {image, operand(1)});
    case Op::TextureLevels:
      writer_.require(spv::Capability::ImageQuery);
      return is_storage ? writer_.u32(1) : emit(OpImageQueryLevels, instruction.type(), {image});
    default: return emit_sample(instruction, image);
  }
}

}  // namespace ombre::spirv
