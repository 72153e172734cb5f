#include "lower/uniforms.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "base/diagnostics.h"
#include "ir/laid_out.h"
#include "lower/pointers.h"

namespace ombre::lower {
namespace {

using ir::Space;
using typed::TypeKind;

constexpr size_t max_handles = 4096;

/// The 3 of "t3" or of "space3".
uint32_t trailing_number(std::string_view text) {
  uint32_t number = 0;
  const size_t start = std::min(text.find_first_of("0123456789"), text.size());
  std::from_chars(text.data() + start, text.data() + text.size(), number);
  return number;
}

std::optional<uint32_t> hlsl_space(const typed::Annotations& annotations) {
  const typed::Attribute* attribute = annotations.find("register");
  if (!attribute || attribute->arguments.size() < 2) return std::nullopt;
  return trailing_number(attribute->text(1));
}

std::optional<ir::Binding> hlsl_register(const typed::Annotations& annotations) {
  const typed::Attribute* attribute = annotations.find("register");
  // The first text is empty where the source names only a space.
  if (!attribute || attribute->arguments.empty() || attribute->text(0).empty()) return std::nullopt;
  return ir::Binding{trailing_number(attribute->text(0)), hlsl_space(annotations).value_or(0)};
}

bool is_parameter_block(const typed::Type& type) { return type.intrinsic == "parameter_block"; }

bool has_derivative(const ir::Type* type) {
  auto has_one = [](const ir::Field& field) { return field.is_differentiable && has_derivative(field.type); };
  return type->innermost()->is_float() || llvm::any_of(type->innermost()->fields, has_one);
}

}  // namespace

std::optional<ir::Binding> vulkan_slot(const typed::Annotations& annotations, std::string_view name) {
  const typed::Attribute* attribute = annotations.find(name);
  if (!attribute || attribute->arguments.empty()) return std::nullopt;
  const int64_t set = attribute->arguments.size() > 1 ? attribute->integer(1) : 0;
  return ir::Binding{static_cast<uint32_t>(attribute->integer(0)), static_cast<uint32_t>(set)};
}

std::vector<ir::Global*> Uniforms::declare(const typed::Variable& variable) {
  location_ = variable.location;
  Globals& globals = declared_[&variable];
  const size_t first_block = parameter_blocks_.size();
  const typed::Annotations& annotations = variable.annotations;
  declare_block(*variable.type, variable.name, Space::Uniform, globals, matrix_layout_of(annotations));
  if (is_parameter_block(*variable.type)) {
    ParameterBlock& block = parameter_blocks_[first_block];
    const std::optional<ir::Binding> slot = vulkan_slot(annotations, "vk_binding");
    block.hlsl_space = hlsl_space(annotations);
    block.vulkan_set = slot ? slot->set : block.hlsl_space;
  }
  for (ir::Global* global : globals) {
    global->location = variable.location;
    global->is_differentiable &= variable.tracking != typed::Tracking::Detached;
  }
  // An array of textures takes consecutive slots.
  const bool has_many_slots = variable.type->kind == TypeKind::Array;
  for (uint32_t i = 0; i < globals.size() && (i == 0 || has_many_slots); ++i) {
    globals[i]->is_push_constant = annotations.find("vk_push_constant") || annotations.find("push_constant");
    globals[i]->hlsl_register = hlsl_register(annotations);
    if (globals[i]->hlsl_register) globals[i]->hlsl_register->index += i;
    if (i == 0) globals[i]->vulkan_binding = vulkan_slot(annotations, "vk_binding");
  }
  return globals;
}

/// The stored type with its handles left out; null if nothing else is left.
const ir::Type* Uniforms::plain_part(const typed::Type& type) {
  if (!types_.holds_handles(type)) return types_.stored(type);
  if (type.kind == TypeKind::Array) {
    const ir::Type* element = plain_part(*type.element);
    return element ? module_.types.array(element, type.length) : nullptr;
  }
  std::vector<ir::Field> fields;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    ir::Field field = types_.stored(type)->fields[i];
    field.type = plain_part(*type.fields[i].type);
    if (field.type) fields.push_back(std::move(field));
  }
  return fields.empty() ? nullptr : module_.types.structure(type.name + "_data", std::move(fields));
}

ir::Global& Uniforms::add_global(const std::string& name, Space space, const ir::Type* contents, Globals& globals) {
  globals.push_back(module_.add_global(name, space, contents));
  if (open_block_) parameter_blocks_[*open_block_].members.push_back(globals.back());
  return *globals.back();
}

void Uniforms::declare_block(const typed::Type& type, const std::string& name, Space space, Globals& globals,
                             std::optional<ir::MatrixLayout> layout) {
  if (const ir::Type* plain = plain_part(type)) {
    add_global(name, space, ir::laid_out(module_.types, plain, layout), globals).is_differentiable =
        has_derivative(plain);
  }
  declare_handles(type, name, globals);
}

void Uniforms::declare_handles(const typed::Type& type, const std::string& name, Globals& globals) {
  if (!types_.holds_handles(type)) return;
  if (globals.size() > max_handles) {
    fail(location_, "limit", fmt::format("one variable may hold at most {} buffers and textures", max_handles));
  }
  if (!is_parameter_block(type)) return declare_parts(type, name, globals);
  const std::optional<size_t> outer = std::exchange(open_block_, parameter_blocks_.size());
  parameter_blocks_.emplace_back();
  declare_parts(type, name, globals);
  open_block_ = outer;
}

void Uniforms::declare_parts(const typed::Type& type, const std::string& name, Globals& globals) {
  if (types_.is_transparent_block(type)) return declare_block(*type.element, name, Space::ConstantBuffer, globals);
  if (is_pointer(type)) refuse_pointer_parameter(location_);
  if (type.kind == TypeKind::Opaque) {
    if (type.element && types_.holds_handles(*type.element)) {
      fail(location_, "unsupported", fmt::format("the elements of '{}' hold buffers or textures", name),
           "keep the buffers in an array, and their indices in the elements");
    }
    const ir::Type* handle = types_.stored(type);
    add_global(name, handle->space, handle->element, globals).is_differentiable =
        ir::is_byte_addressed(handle->space) || (!ir::is_texture(handle->space) && has_derivative(handle->element));
  } else if (type.kind == TypeKind::Array) {
    for (uint32_t i = 0; i < type.length; ++i) declare_handles(*type.element, fmt::format("{}[{}]", name, i), globals);
  } else {
    for (const typed::Field& field : type.fields) declare_handles(*field.type, name + "." + field.name, globals);
  }
}

Place Uniforms::place(ir::Builder& builder, const typed::Variable& variable) {
  Cursor globals = declared_.at(&variable);
  if (!types_.holds_handles(*variable.type)) return Place::of_memory(builder, globals.front()).unwrapped(module_);
  return Place::of_value(assemble_block(builder, *variable.type, globals));
}

ir::Value* Uniforms::assemble_block(ir::Builder& builder, const typed::Type& type, Cursor& globals) {
  Place plain;
  if (plain_part(type)) {
    plain = Place::of_memory(builder, globals.front());
    globals = globals.drop_front();
  }
  return assemble(builder, type, plain, globals);
}

ir::Value* Uniforms::assemble(ir::Builder& builder, const typed::Type& type, const Place& plain, Cursor& globals) {
  const ir::Type* result = types_.value(type);
  if (!types_.holds_handles(type)) return plain.load(builder, result);
  if (types_.is_transparent_block(type)) return assemble_block(builder, *type.element, globals);
  if (type.kind == TypeKind::Opaque) return std::exchange(globals, globals.drop_front()).front();

  ir::Values parts;
  const size_t count = type.kind == TypeKind::Array ? type.length : type.fields.size();
  for (size_t i = 0, plain_index = 0; i < count; ++i) {
    const typed::Type& part = type.kind == TypeKind::Array ? *type.element : *type.fields[i].type;
    parts.push_back(assemble(builder, part, plain.part(module_.i32(plain_index)), globals));
    plain_index += plain_part(part) ? 1 : 0;
  }
  if (types_.has_carrier(type)) parts.push_back(module_.zero(result->fields.back().type));
  return builder.construct(result, parts);
}

}  // namespace ombre::lower
