#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/value.h"

namespace ombre::ir {

/// How values are packed into memory. Under all of them a bool takes four bytes.
enum class LayoutRules : uint8_t {
  C,                  ///< Each scalar is aligned to its size. Python's arrays, and Direct3D's structured buffers.
  Cuda,               ///< As C, but vectors of two and four are aligned to their size, up to 16 bytes.
  Std430,             ///< Vulkan's storage buffers and push constants: a vector of three is aligned like one of four.
  Std140,             ///< Vulkan's uniform buffers: as std430, but arrays and structs are aligned to 16 bytes.
  D3DConstantBuffer,  ///< Arrays and structs start a 16-byte register, and no vector straddles two.
};

/// Where a path leads: `offset` bytes from the start, plus `index * stride` for each term.
struct ByteAddress {
  struct Term {
    Value* index;
    uint64_t stride;
    /// The length of what is indexed; none for an unsized array. A constant index is a term only if it may be too
    /// large.
    std::optional<uint32_t> bound;
  };

  uint64_t offset = 0;
  std::vector<Term> terms;
  /// What is there.
  const Type* type = nullptr;
  /// If that is a vector, the bytes between its components. The row of a column-major matrix is not contiguous.
  uint64_t component_stride = 0;
};

/// The sizes and offsets of types under one set of rules. It remembers structs, so keep one for many questions.
///
/// The methods that take an `order` use it for a matrix, or an array of them, in place of the default. A struct's
/// fields go by their own `Field::matrix_layout`, or the default.
class Layout {
 public:
  using Order = std::optional<MatrixLayout>;

  explicit Layout(LayoutRules rules = LayoutRules::C, MatrixLayout default_order = MatrixLayout::RowMajor)
      : rules_(rules), default_order_(default_order) {}

  MatrixLayout resolve(Order order) const { return order.value_or(default_order_); }

  /// Zero for an unsized array.
  uint64_t size(const Type* type, Order order = {}) const { return extent(type, order).size; }
  uint64_t alignment(const Type* type, Order order = {}) const { return extent(type, order).alignment; }
  /// The bytes between the parts of a vector, an array or an unsized array; between a matrix's rows.
  uint64_t stride(const Type* type, Order order = {}) const;
  /// The bytes between the components of a matrix's row.
  uint64_t column_stride(const Type* matrix, Order order = {}) const;
  uint64_t field_offset(const Type* structure, size_t field) const { return struct_layout(structure).offsets[field]; }

  ByteAddress address(const Type* type, ArrayRef<Value*> path, Order order = {}) const;

  /// The offset of each scalar of a sized type, in the order of the source: a matrix's go row by row.
  struct ScalarPlace {
    uint64_t offset;
    ScalarKind kind;
  };
  std::vector<ScalarPlace> scalars(const Type* type, Order order = {}) const;

 private:
  struct Extent {
    uint64_t size = 0;
    uint64_t alignment = 1;
  };
  struct StructLayout {
    Extent extent;
    std::vector<uint64_t> offsets;
  };

  Extent extent(const Type* type, Order order) const;
  Extent vector_extent(ScalarKind kind, uint32_t width) const;
  Extent array_extent(Extent element, uint32_t length) const;
  Extent major_vector_extent(const Type* matrix, Order order) const;
  uint64_t array_stride(Extent element) const;
  uint64_t aggregate_alignment(uint64_t alignment_of_parts) const;
  bool is_column_major(const Type* type, Order order) const;
  const StructLayout& struct_layout(const Type* structure) const;
  void add_scalars(const Type* type, Order order, uint64_t offset, std::vector<ScalarPlace>& places) const;

  LayoutRules rules_;
  MatrixLayout default_order_;
  mutable std::unordered_map<const Type*, StructLayout> structs_;
};

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace ombre::ir
