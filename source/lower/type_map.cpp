#include "lower/type_map.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/laid_out.h"
#include "ir/spelling.h"
#include "lower/place.h"

namespace ombre::lower {

using typed::TypeKind;

namespace {

/// The prelude's `Atomic<T>`. A struct of the user's may have that name, but not that of its field.
bool is_atomic(const typed::Type& type) {
  return type.name.starts_with("Atomic<") && type.fields.size() == 1 && type.fields.front().name == "__value";
}

/// The memory behind a buffer, a texture or a sampler; none for other types.
std::optional<ir::Space> space_of(const typed::Type& type) {
  if (type.intrinsic == "parameter_block") return ir::Space::ConstantBuffer;
  const auto& names = ir::spelling::spaces;
  const auto found = type.kind == TypeKind::Opaque ? llvm::find(names, type.intrinsic) : names.end();
  return found == names.end() ? std::nullopt : std::optional(static_cast<ir::Space>(found - names.begin()));
}

}  // namespace

std::optional<ir::MatrixLayout> matrix_layout_of(const typed::Annotations& annotations) {
  if (annotations.find("row_major")) return ir::MatrixLayout::RowMajor;
  if (annotations.find("column_major")) return ir::MatrixLayout::ColumnMajor;
  return std::nullopt;
}

uint8_t TypeMap::traits(const typed::Type& type) {
  if (type.is_numeric()) return is_float(type.scalar) ? Floats : 0;
  if (type.kind == TypeKind::Array) return type.length == 0 ? 0 : traits(*type.element);
  if (type.kind == TypeKind::Opaque) return is_address(type) ? 0 : Handles;
  if (const auto known = traits_.find(&type); known != traits_.end()) return known->second;
  uint8_t result = (has_carrier(type) ? Floats : 0) | (is_atomic(type) ? Atomics : 0);
  for (const typed::Field& field : type.fields) result |= traits(*field.type) | (field.is_tag ? Tags : 0);
  return traits_[&type] = result;
}

bool TypeMap::has_carrier(const typed::Type& type) {
  if (type.kind != TypeKind::Struct || !type.differential) return false;
  if (type.is_differentiable_pointer) return true;
  const typed::Type& differential = *type.differential;
  if (&differential == &type) return false;
  if (differential.kind != TypeKind::Struct) return true;
  std::vector<bool> is_mapped(differential.fields.size());
  for (const typed::Field& field : type.fields) {
    if (field.derivative) is_mapped[*field.derivative] = true;
  }
  return llvm::is_contained(is_mapped, false);
}

bool TypeMap::is_transparent_block(const typed::Type& type) {
  return space_of(type) == ir::Space::ConstantBuffer && holds_handles(*type.element);
}

const ir::Type* TypeMap::lower(const typed::Type& type, bool with_carriers) {
  if (type.kind == TypeKind::Scalar) return types_.scalar(type.scalar);
  const ir::Type*& lowered = lowered_[{&type, with_carriers}];
  if (!lowered) lowered = lower_new(type, with_carriers);
  return lowered;
}

const ir::Type* TypeMap::lower_new(const typed::Type& type, bool with_carriers) {
  switch (type.kind) {
    case TypeKind::Vector: return types_.vector(type.scalar, type.length);
    case TypeKind::Matrix: return types_.matrix(type.scalar, type.length, type.element->length);
    case TypeKind::Struct: return lower_struct(type, with_carriers);
    case TypeKind::Opaque: return lower_opaque(type, with_carriers);
    case TypeKind::Array:
      if (type.length != 0) return types_.array(lower(*type.element, with_carriers), type.length);
      [[fallthrough]];
    default: return types_.structure("Empty", {});
  }
}

const ir::Type* TypeMap::lower_struct(const typed::Type& type, bool with_carriers) {
  std::vector<ir::Field> fields;
  for (const typed::Field& field : type.fields) {
    fields.push_back(
        {field.name, lower(*field.type, with_carriers), !field.is_detached, matrix_layout_of(field.annotations)});
  }
  if (with_carriers && has_carrier(type)) fields.push_back({"differential", stored(*type.differential)});
  return types_.structure(type.name, std::move(fields));
}

bool TypeMap::is_address(const typed::Type& type) const {
  return addressing != Addressing::Bound && (is_pointer(type) || is_structured_buffer(type));
}

const ir::Type* TypeMap::lower_pointer(const typed::Type& type) {
  const ir::Type* word = types_.scalar(ScalarKind::U64);
  if (is_address(type)) return is_pointer(type) ? word : types_.structure("Buffer", {{"data", word}, {"count", word}});
  const bool is_tensor = type.intrinsic == "tensor_data";
  const ir::Type* element = is_tensor ? types_.scalar(packed_kind(type.element->scalar)) : stored(*type.element);
  const ir::Type* buffer = types_.memory(ir::Space::RWBuffer, types_.unsized(element));
  return types_.structure("Pointer", {{"buffer", buffer}, {"index", types_.u32()}, {"is_set", types_.boolean()}});
}

const ir::Type* TypeMap::lower_opaque(const typed::Type& type, bool with_carriers) {
  if (is_pointer(type) || is_address(type)) return lower_pointer(type);
  if (is_transparent_block(type)) return lower(*type.element, with_carriers);
  const std::optional<ir::Space> space = space_of(type);
  if (!space) throw InternalError(fmt::format("there is no intrinsic type '{}'", type.intrinsic));
  if (ir::is_sampler(*space)) return types_.memory(*space, types_.boolean());
  if (space == ir::Space::Bytes || space == ir::Space::RWBytes)
    return types_.memory(*space, types_.unsized(types_.u32()));
  const bool is_structured = space == ir::Space::Buffer || space == ir::Space::RWBuffer;
  const ir::Type* element = ir::laid_out(types_, stored(*type.element), matrix_layout_of(type.annotations));
  return types_.memory(*space, is_structured ? types_.unsized(element) : element);
}

ir::Value* build_array(ir::Builder& builder, const ir::Type* type,
                       llvm::function_ref<ir::Value*(ir::Builder&, ir::Value*)> element) {
  constexpr uint32_t longest_unrolled = 8;
  ir::Module& module = builder.module();
  if (type->length <= longest_unrolled) {
    ir::Values parts;
    for (uint32_t i = 0; i < type->length; ++i) parts.push_back(element(builder, module.i32(i)));
    return builder.construct(type, parts);
  }
  const auto step = [&](ir::Builder& inside, ir::Value* index, const ir::Values& carried) {
    return ir::Values{inside.insert(carried[0], element(inside, index), {index})};
  };
  return builder.repeat(module.i32(type->length), {module.zero(type)}, step)[0];
}

ir::Value* adjust_carriers(ir::Builder& builder, ir::Value* value, const ir::Type* to) {
  if (value->type() == to) return value;
  if (to->is_array()) {
    return build_array(builder, to, [&](ir::Builder& inside, ir::Value* index) {
      return adjust_carriers(inside, inside.extract(value, {index}), to->element);
    });
  }
  ensure(to->is_struct() && value->type()->is_struct(), "a value does not have the type that its use expects");
  ir::Values parts;
  for (uint32_t i = 0; i < to->part_count(); ++i) {
    const bool is_new = i >= value->type()->part_count();
    parts.push_back(is_new ? builder.module().zero(to->part(i))
                           : adjust_carriers(builder, builder.extract_at(value, i), to->part(i)));
  }
  return builder.construct(to, parts);
}

}  // namespace ombre::lower
