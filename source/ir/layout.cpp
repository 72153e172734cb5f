#include "ir/layout.h"

#include <algorithm>

#include "base/diagnostics.h"

namespace ombre::ir {
namespace {

constexpr uint64_t register_bytes = 16;

}  // namespace

bool Layout::is_column_major(const Type* type, Order order) const {
  return type->is_matrix && resolve(order) == MatrixLayout::ColumnMajor;
}

uint64_t Layout::aggregate_alignment(uint64_t alignment_of_parts) const {
  bool starts_register = rules_ == LayoutRules::Std140 || rules_ == LayoutRules::D3DConstantBuffer;
  return starts_register ? std::max(alignment_of_parts, register_bytes) : alignment_of_parts;
}

uint64_t Layout::array_stride(Extent element) const {
  return round_up(element.size, aggregate_alignment(element.alignment));
}

Layout::Extent Layout::vector_extent(ScalarKind kind, uint32_t width) const {
  uint64_t component = byte_size(kind);
  uint64_t size = component * width;
  switch (rules_) {
    case LayoutRules::Cuda: return {size, width == 3 ? component : std::min(size, register_bytes)};
    case LayoutRules::Std430:
    case LayoutRules::Std140: return {size, width == 3 ? 4 * component : size};
    default: return {size, component};
  }
}

Layout::Extent Layout::array_extent(Extent element, uint32_t length) const {
  uint64_t size = array_stride(element) * length;
  // Direct3D lets what follows an array share its last register.
  if (rules_ == LayoutRules::D3DConstantBuffer && length != 0) size -= array_stride(element) - element.size;
  return {size, aggregate_alignment(element.alignment)};
}

Layout::Extent Layout::major_vector_extent(const Type* matrix, Order order) const {
  const Type* row = matrix->element;
  return vector_extent(row->scalar, is_column_major(matrix, order) ? matrix->length : row->width());
}

Layout::Extent Layout::extent(const Type* type, Order order) const {
  if (type->is_primitive()) return vector_extent(type->scalar, type->width());
  if (type->is_struct()) return struct_layout(type).extent;
  ensure(type->is_array_or_tape(), "the layout of a handle or a pointer is asked for");
  if (is_column_major(type, order)) return array_extent(major_vector_extent(type, order), type->element->width());
  return array_extent(extent(type->element, order), type->length);
}

const Layout::StructLayout& Layout::struct_layout(const Type* structure) const {
  if (auto known = structs_.find(structure); known != structs_.end()) return known->second;
  bool is_d3d = rules_ == LayoutRules::D3DConstantBuffer;
  StructLayout layout;
  uint64_t end = 0;
  uint64_t alignment = 1;
  for (const Field& field : structure->fields) {
    Extent part = extent(field.type, field.matrix_layout);
    uint64_t offset = round_up(end, part.alignment);
    if (is_d3d && offset % register_bytes + part.size > register_bytes) offset = round_up(offset, register_bytes);
    layout.offsets.push_back(offset);
    end = offset + part.size;
    alignment = std::max(alignment, part.alignment);
  }
  alignment = aggregate_alignment(alignment);
  layout.extent = {is_d3d ? end : round_up(end, alignment), alignment};
  return structs_.emplace(structure, std::move(layout)).first->second;
}

uint64_t Layout::stride(const Type* type, Order order) const {
  if (type->is_vector() || is_column_major(type, order)) return byte_size(type->element->scalar);
  return array_stride(extent(type->element, order));
}

uint64_t Layout::column_stride(const Type* matrix, Order order) const {
  if (is_column_major(matrix, order)) return array_stride(major_vector_extent(matrix, order));
  return byte_size(matrix->element->scalar);
}

ByteAddress Layout::address(const Type* type, ArrayRef<Value*> path, Order order) const {
  ByteAddress address;
  const Type* outer = nullptr;
  auto part_stride = [&] { return outer && outer->is_matrix ? column_stride(outer, order) : stride(type, order); };
  for (Value* index : path) {
    std::optional<int64_t> known = constant_integer(index);
    if (type->is_struct()) {
      address.offset += field_offset(type, known.value());
      order = type->fields[*known].matrix_layout;
    } else if (type->is_unsized()) {
      address.terms.push_back({index, part_stride(), std::nullopt});
    } else if (known && *known >= 0 && *known < type->length) {
      address.offset += *known * part_stride();
    } else {
      address.terms.push_back({index, part_stride(), type->length});
    }
    outer = type;
    type = type->part(known.value_or(0));
  }
  address.type = type;
  address.component_stride = type->is_vector() ? part_stride() : 0;
  return address;
}

std::vector<Layout::ScalarPlace> Layout::scalars(const Type* type, Order order) const {
  std::vector<ScalarPlace> places;
  add_scalars(type, order, 0, places);
  return places;
}

void Layout::add_scalars(const Type* type, Order order, uint64_t offset, std::vector<ScalarPlace>& places) const {
  if (type->is_scalar()) return places.push_back({offset, type->scalar});
  for (uint32_t part = 0; part < type->part_count(); ++part) {
    if (type->is_struct()) {
      add_scalars(type->part(part), type->fields[part].matrix_layout, offset + field_offset(type, part), places);
    } else if (type->is_matrix) {
      for (uint32_t column = 0; column < type->element->width(); ++column) {
        uint64_t inside = part * stride(type, order) + column * column_stride(type, order);
        places.push_back({offset + inside, type->element->scalar});
      }
    } else {
      add_scalars(type->element, order, offset + part * stride(type, order), places);
    }
  }
}

}  // namespace ombre::ir
