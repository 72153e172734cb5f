#include "compiler/reflection.h"

#include <nlohmann/json.hpp>

#include "compiler/dtype_name.h"
#include "ir/laid_out.h"
#include "ir/layout.h"
#include "ir/spelling.h"
#include "ir/texture.h"

namespace ombre {
namespace {

using Json = nlohmann::ordered_json;
using Kind = gpu::Resource::Kind;
using Purpose = gpu::Parameter::Role;

Json scalar_json(ScalarKind kind) { return {{"kind", "scalar"}, {"scalarType", dtype_name(kind)}}; }

Json uniform_binding(const ir::Layout& layout, const ir::Type* type, ir::Layout::Order order, uint64_t offset) {
  return {{"kind", "uniform"}, {"offset", offset}, {"size", layout.size(type, order)}};
}

Json type_json(const ir::Layout& layout, const ir::Type* type, ir::Layout::Order order = {}) {
  if (const ir::Field* field = ir::laid_out_field(type)) return type_json(layout, field->type, field->matrix_layout);
  Json json;
  if (type->is_scalar()) {
    json = scalar_json(type->scalar);
  } else if (type->is_vector()) {
    json = {{"kind", "vector"}, {"elementCount", type->length}, {"elementType", scalar_json(type->scalar)}};
  } else if (type->is_matrix) {
    json = {{"kind", "matrix"},
            {"rowCount", type->length},
            {"columnCount", type->element->width()},
            {"elementType", scalar_json(type->element->scalar)},
            {"rowStride", layout.stride(type, order)},
            {"columnStride", layout.column_stride(type, order)}};
  } else if (type->is_struct()) {
    json = {{"kind", "struct"}, {"name", type->name}, {"fields", Json::array()}};
    for (size_t at = 0; at < type->fields.size(); ++at) {
      const ir::Field& field = type->fields[at];
      Json binding = uniform_binding(layout, field.type, field.matrix_layout, layout.field_offset(type, at));
      json["fields"].push_back(
          {{"name", field.name}, {"type", type_json(layout, field.type, field.matrix_layout)}, {"binding", binding}});
    }
  } else {
    json = {{"kind", "array"},
            {"elementCount", type->length},
            {"elementType", type_json(layout, type->element, order)},
            {"uniformStride", layout.stride(type, order)}};
  }
  json["sizes"].push_back(
      {{"kind", "uniform"}, {"value", layout.size(type, order)}, {"alignment", layout.alignment(type, order)}});
  return json;
}

const char* register_class(Kind kind) {
  switch (kind) {
    case Kind::Buffer:
    case Kind::Texture: return "shaderResource";
    case Kind::RWBuffer:
    case Kind::RWTexture: return "unorderedAccess";
    case Kind::Sampler: return "samplerState";
    default: return "constantBuffer";
  }
}

Json slot_json(const char* kind, ir::Binding slot) {
  Json json = {{"kind", kind}, {"index", slot.index}};
  if (slot.set != 0) json["space"] = slot.set;
  return json;
}

class Reflector {
 public:
  Reflector(Target target, const gpu::Interface& interface) : target_(target), interface_(interface) {}

  Json reflect() {
    for (const gpu::Resource& resource : interface_.resources) add_resource(resource);
    for (const gpu::Numbered& constant : interface_.specialization_constants) {
      globals_.push_back(numbered_json(constant, "specializationConstant"));
    }
    for (const gpu::Numbered& input : interface_.inputs) locals_.push_back(numbered_json(input, "varyingInput"));

    Json entry = {{"name", interface_.entry_name},
                  {"stage", ir::spelling::of(ir::spelling::stages, interface_.stage)},
                  {"parameters", locals_}};
    for (const gpu::Numbered& output : interface_.outputs) {
      entry["outputs"].push_back(numbered_json(output, "varyingOutput"));
    }
    if (interface_.stage == ir::Stage::Compute) entry["threadGroupSize"] = interface_.group_size;
    if (interface_.element_count_argument) entry["groupsPerRow"] = gpu::Interface::mapped_groups_per_row;
    return {{"parameters", globals_}, {"entryPoints", Json::array({entry})}};
  }

 private:
  Json binding_json(const gpu::Resource& resource) const {
    if (resource.kind == Kind::PushConstants) return slot_json("pushConstantBuffer", {});
    if (target_ == Target::Hlsl) return slot_json(register_class(resource.kind), resource.slot);
    return slot_json(target_ == Target::Cuda ? "kernelParameter" : "descriptorTableSlot", resource.slot);
  }

  static Json resource_type(const gpu::Resource& resource, const ir::Layout& layout, const ir::Global* global) {
    if (resource.kind == Kind::Sampler) return {{"kind", "samplerState"}};
    if (resource.kind == Kind::Value) return type_json(layout, resource.contents);
    if (resource.kind == Kind::ConstantBuffer || resource.kind == Kind::PushConstants) {
      return {{"kind", "constantBuffer"}, {"elementType", type_json(layout, resource.contents)}};
    }
    Json json = {{"kind", "resource"}};
    if (resource.kind == Kind::Texture || resource.kind == Kind::RWTexture) {
      std::string_view name = ir::texture_shape(global->space()).name;
      json["baseShape"] = "t" + std::string(name.substr(name.find("exture")));  // "RWTexture2D" is "texture2D"
      json["resultType"] = type_json(layout, global->contents());
    } else if (global && (global->space() == ir::Space::Bytes || global->space() == ir::Space::RWBytes)) {
      json["baseShape"] = "byteAddressBuffer";
    } else {
      bool is_unsized = resource.contents->is_unsized();
      json["baseShape"] = "structuredBuffer";
      json["resultType"] = type_json(layout, is_unsized ? resource.contents->element : resource.contents);
      json["stride"] = is_unsized ? layout.stride(resource.contents) : layout.size(resource.contents);
    }
    if (resource.kind == Kind::RWBuffer || resource.kind == Kind::RWTexture) json["access"] = "readWrite";
    return json;
  }

  Json& list_for(const ir::Global* global) { return global && global->is_entry_point_parameter ? locals_ : globals_; }

  void add_resource(const gpu::Resource& resource) {
    ir::Layout layout(resource.rules, interface_.matrix_layout);
    if (resource.is_block) return add_block(resource, layout);
    const gpu::Parameter& parameter = resource.parameters.front();
    bool is_argument = parameter.role == Purpose::Argument;
    Json json = {{"name", is_argument ? parameter.global->name : resource.name}, {"binding", binding_json(resource)}};
    if (target_ == Target::Hlsl) json["vulkanBinding"] = slot_json("descriptorTableSlot", resource.vulkan_slot);
    if (parameter.role == Purpose::Length) json["lengthOf"] = parameter.global->name;
    if (parameter.role == Purpose::Scratch) json["scratchWords"] = interface_.scratch_words;
    json["type"] = resource_type(resource, layout, parameter.global);
    list_for(parameter.global).push_back(json);
  }

  void add_block(const gpu::Resource& block, const ir::Layout& layout) {
    for (size_t at = 0; at < block.parameters.size(); ++at) {
      const gpu::Parameter& parameter = block.parameters[at];
      const ir::Field& field = block.contents->fields[at];
      bool is_length = parameter.role == Purpose::Length;
      Json json = {{"name", parameter.role == Purpose::Argument ? parameter.global->name : field.name},
                   {"binding", uniform_binding(layout, field.type, field.matrix_layout, parameter.offset)},
                   {"block", {{"name", block.name}, {"binding", binding_json(block)}}}};
      json["block"]["size"] = layout.size(block.contents);
      if (is_length) json["lengthOf"] = parameter.global->name;
      json["type"] = type_json(layout, field.type, field.matrix_layout);
      list_for(parameter.global).push_back(json);
    }
  }

  static Json numbered_json(const gpu::Numbered& item, const char* kind) {
    Json json = {{"name", item.global->name}};
    if (item.number) json["binding"] = slot_json(kind, {.index = *item.number});
    if (!item.global->semantic.empty()) json["semanticName"] = item.global->semantic;
    json["type"] = type_json(ir::Layout(), item.global->contents());
    return json;
  }

  Target target_;
  const gpu::Interface& interface_;
  Json globals_ = Json::array();
  Json locals_ = Json::array();
};

}  // namespace

std::string reflection_json(Target target, const gpu::Interface& interface) {
  return Reflector(target, interface).reflect().dump(4, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace ombre
