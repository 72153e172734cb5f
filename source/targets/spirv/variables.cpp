#include "targets/spirv/variables.h"

#include "ir/texture.h"
#include "targets/gpu/semantics.h"
#include "targets/gpu/support.h"

namespace ombre::spirv {

using namespace ir;
using gpu::SystemValue;
using spv::BuiltIn;
using spv::Capability;
using spv::Decoration;
using spv::StorageClass;
using Kind = gpu::Resource::Kind;

namespace {

BuiltIn built_in_of(SystemValue value, StorageClass storage) {
  switch (value) {
    case SystemValue::Position: return storage == StorageClass::Input ? BuiltIn::FragCoord : BuiltIn::Position;
    case SystemValue::PointSize: return BuiltIn::PointSize;
    case SystemValue::VertexId:
    case SystemValue::VulkanVertexId: return BuiltIn::VertexIndex;
    case SystemValue::InstanceId:
    case SystemValue::VulkanInstanceId: return BuiltIn::InstanceIndex;
    case SystemValue::IsFrontFace: return BuiltIn::FrontFacing;
    case SystemValue::PrimitiveId: return BuiltIn::PrimitiveId;
    case SystemValue::SampleIndex: return BuiltIn::SampleId;
    default: return BuiltIn::FragDepth;
  }
}

}  // namespace

ScalarKind sampled_kind(const Value* texture) {
  ScalarKind kind = texture->type()->element->scalar;
  if (byte_size(kind) > 4) gpu::fail_unsupported(cast<Global>(texture)->location, gpu::Target::Spirv, "64-bit texels");
  return gpu::widened(kind);
}

Variables::Variables(Writer& writer, Module& module, const gpu::Prepared& prepared, const gpu::Options& options)
    : writer_(writer),
      module_(module),
      orders_memory_(gpu::has_op(module, Op::Barrier) || gpu::has_op(module, Op::Fence)) {
  const gpu::Interface& interface = prepared.interface;
  if (options.uses_buffer_addresses) {
    declare_address_table(prepared);
  } else {
    for (auto [memory, resource] : llvm::zip(prepared.memories, interface.resources)) {
      if (memory->has_uses()) declare_resource(*memory, resource);
    }
  }
  for (const gpu::Numbered& input : interface.inputs) declare_stage_variable(input, StorageClass::Input);
  for (const gpu::Numbered& output : interface.outputs) declare_stage_variable(output, StorageClass::Output);
  for (const gpu::Numbered& constant : interface.specialization_constants) declare_specialization_constant(constant);
  for (const Global* global : module.globals()) {
    if (!global->has_uses() || variables_.contains(global)) continue;
    const Constant* initial = global->initializer ? global->initializer : module.zero(global->contents());
    bool is_shared = global->space() == Space::Group;
    declare(is_shared ? StorageClass::Workgroup : StorageClass::Private, writer.type(global->contents()), global,
            is_shared ? nullptr : initial);
  }
}

Id Variables::declare(StorageClass storage, Id type, const Global* global, const Constant* initial) {
  Words operands = {word(storage)};
  if (initial) operands.push_back(writer_.constant(*initial));
  Id id = writer_.declare(spv::Op::OpVariable, writer_.pointer_type(storage, type), operands);
  if (storage == StorageClass::Input || storage == StorageClass::Output) stage_variables_.push_back(id);
  if (global) {
    writer_.name(id, global->name);
    variables_[global] = {id, storage};
  }
  return id;
}

Id Variables::built_in(BuiltIn built_in, const Type* type) {
  Id& id = built_ins_[built_in];
  if (id) return id;
  id = declare(StorageClass::Input, writer_.type(type), nullptr);
  writer_.decorate(id, Decoration::BuiltIn, {word(built_in)});
  if (module_.entry.stage == Stage::Fragment) writer_.decorate(id, Decoration::Flat);
  return id;
}

Id Variables::image_type(const Value* texture) {
  TextureShape shape = texture_shape(texture->type()->space);
  bool is_storage = is_writable(texture->type()->space);
  constexpr spv::Dim dimensions[] = {spv::Dim::Dim1D, spv::Dim::Dim2D, spv::Dim::Dim3D};
  if (shape.axes == 1) writer_.require(is_storage ? Capability::Image1D : Capability::Sampled1D);
  if (shape.is_cube && shape.is_array) writer_.require(Capability::SampledCubeArray);
  constexpr uint32_t may_be_depth = 2;
  return writer_.plain_type(spv::Op::OpTypeImage, {writer_.type(module_.types.scalar(sampled_kind(texture))),
                                                   word(shape.is_cube ? spv::Dim::Cube : dimensions[shape.axes - 1]),
                                                   may_be_depth, shape.is_array, /*multisampled*/ 0,
                                                   is_storage ? 2u : 1u, word(spv::ImageFormat::Unknown)});
}

void Variables::require_narrow_storage(const Type* type, StorageClass storage) {
  for (const Field& field : type->fields) require_narrow_storage(field.type, storage);
  if (type->element) require_narrow_storage(type->element, storage);
  if (!type->is_scalar() || byte_size(type->scalar) > 2) return;
  bool is_byte = byte_size(type->scalar) == 1;
  if (is_byte) writer_.require("SPV_KHR_8bit_storage");
  switch (storage) {
    case StorageClass::StorageBuffer:
      return writer_.require(is_byte ? Capability::StorageBuffer8BitAccess : Capability::StorageBuffer16BitAccess);
    case StorageClass::Uniform:
      return writer_.require(is_byte ? Capability::UniformAndStorageBuffer8BitAccess
                                     : Capability::UniformAndStorageBuffer16BitAccess);
    case StorageClass::PushConstant:
      return writer_.require(is_byte ? Capability::StoragePushConstant8 : Capability::StoragePushConstant16);
    default: return writer_.require(Capability::StorageInputOutput16);
  }
}

Id Variables::block_type(const Type* contents, const gpu::Resource& resource) {
  Id block = writer_.declare(spv::Op::OpTypeStruct, 0, {writer_.type(contents, resource.rules)});
  writer_.name(block, resource.name + "_block");
  writer_.decorate(block, Decoration::Block);
  writer_.decorate_member(block, 0, Decoration::Offset, {0});
  if (resource.kind == Kind::Buffer) writer_.decorate_member(block, 0, Decoration::NonWritable);
  // Without this, a barrier or a fence need not show one invocation's writes to the others.
  if (resource.kind == Kind::RWBuffer && orders_memory_) writer_.decorate_member(block, 0, Decoration::Coherent);
  return block;
}

void Variables::bind(Id id, Binding slot) {
  writer_.decorate(id, Decoration::DescriptorSet, {slot.set});
  writer_.decorate(id, Decoration::Binding, {slot.index});
}

void Variables::declare_address_table(const gpu::Prepared& prepared) {
  constexpr StorageClass storage = StorageClass::PhysicalStorageBuffer;
  writer_.require("SPV_KHR_physical_storage_buffer");
  writer_.require(Capability::PhysicalStorageBufferAddresses);
  const Type* address = module_.types.vector(ScalarKind::U32, 2);
  Id table_type = block_type(module_.types.unsized(address), {.name = "addresses"});
  address_table_.id = declare(StorageClass::StorageBuffer, table_type, nullptr);
  bind(address_table_.id, {});
  for (auto [memory, resource] : llvm::zip(prepared.memories, prepared.interface.resources)) {
    require_narrow_storage(memory->contents(), StorageClass::StorageBuffer);
    Id type = writer_.pointer_type(storage, block_type(memory->contents(), resource));
    Id copy = address_table_.copies.emplace_back(declare(StorageClass::Private, writer_.type(address), nullptr));
    variables_[memory] = {.id = copy, .storage = storage, .is_in_block = true, .address_type = type};
  }
}

void Variables::declare_resource(const Global& memory, const gpu::Resource& resource) {
  Id id = 0;
  if (is_sampler(memory.space())) {
    id = declare(StorageClass::UniformConstant, writer_.plain_type(spv::Op::OpTypeSampler), &memory);
  } else if (is_texture(memory.space())) {
    id = declare(StorageClass::UniformConstant, image_type(&memory), &memory);
  } else {
    StorageClass storage = resource.kind == Kind::ConstantBuffer  ? StorageClass::Uniform
                           : resource.kind == Kind::PushConstants ? StorageClass::PushConstant
                                                                  : StorageClass::StorageBuffer;
    require_narrow_storage(memory.contents(), storage);
    id = declare(storage, block_type(memory.contents(), resource), &memory);
    variables_[&memory].is_in_block = true;
  }
  if (resource.kind != Kind::PushConstants) bind(id, resource.slot);
}

void Variables::declare_stage_variable(const gpu::Numbered& variable, StorageClass storage) {
  const Global& global = *variable.global;
  Id id = declare(storage, writer_.type(global.contents()), &global);
  bool is_fragment_input = module_.entry.stage == Stage::Fragment && storage == StorageClass::Input;
  if (is_fragment_input && gpu::is_flat(global)) writer_.decorate(id, Decoration::Flat);

  if (std::optional<SystemValue> system = gpu::system_value(global)) {
    writer_.decorate(id, Decoration::BuiltIn, {word(built_in_of(*system, storage))});
    if (system == SystemValue::PrimitiveId) writer_.require(Capability::Geometry);
    if (system == SystemValue::SampleIndex) writer_.require(Capability::SampleRateShading);
    if (system == SystemValue::VertexId) variables_[&global].base = BuiltIn::BaseVertex;
    if (system == SystemValue::InstanceId) variables_[&global].base = BuiltIn::BaseInstance;
    return;
  }
  require_narrow_storage(global.contents(), storage);
  writer_.decorate(id, Decoration::Location, {*variable.number});
  if (!is_fragment_input) return;
  if (global.interpolation == Interpolation::NoPerspective) writer_.decorate(id, Decoration::NoPerspective);
  if (global.interpolation == Interpolation::Centroid) writer_.decorate(id, Decoration::Centroid);
  if (global.interpolation == Interpolation::Sample) {
    writer_.require(Capability::SampleRateShading);
    writer_.decorate(id, Decoration::Sample);
  }
}

void Variables::declare_specialization_constant(const gpu::Numbered& constant) {
  const Global& global = *constant.global;
  if (!global.contents()->is_scalar()) {
    gpu::fail_unsupported(global.location, gpu::Target::Spirv, "a specialization constant that is not a scalar");
  }
  Id id = writer_.constant(global.initializer ? *global.initializer : *module_.zero(global.contents()), true);
  writer_.name(id, global.name);
  writer_.decorate(id, Decoration::SpecId, {*constant.number});
  variables_[&global] = {.id = id, .is_value = true};
}

}  // namespace ombre::spirv
