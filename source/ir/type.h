#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/scalar_kind.h"

namespace ombre::ir {

struct Type;

enum class TypeKind : uint8_t {
  Scalar,
  Vector,   ///< Two to four scalars. The language's vectors of one component are scalars here.
  Array,    ///< A matrix is an array of its rows, with `is_matrix` set.
  Unsized,  ///< An array of a length known at run time: the contents of a buffer or, as a value, a growing tape.
  Struct,
  Pointer,
  Memory,  ///< A handle to storage that holds one `element`.
  Label,   ///< Names a scope, for `leave`.
};

/// Where the storage behind a handle lives.
enum class Space : uint8_t {
  Buffer,          ///< A StructuredBuffer. The host supplies this and the next five.
  RWBuffer,        ///< An RWStructuredBuffer.
  Bytes,           ///< A ByteAddressBuffer, as 32-bit words.
  RWBytes,         ///< An RWByteAddressBuffer, as 32-bit words.
  ConstantBuffer,  ///< A ConstantBuffer<T> or a cbuffer block.
  Uniform,         ///< A loose uniform, global or of the entry point. GPU targets gather these into blocks.
  Specialization,  ///< A specialization constant; its initializer is its default.
  Table,           ///< Constant data; its initializer is its contents.
  Group,           ///< groupshared.
  Private,         ///< A static variable, one for each invocation. It starts as its initializer, or zero.
  Local,           ///< An array of the running function, from `allocate`.
  Input,           ///< An input of a vertex or fragment shader.
  Output,          ///< An output of a vertex or fragment shader.
  // The contents of a texture are one texel, and those of a sampler are a bool that means nothing. See ir/texture.h.
  Texture1D,
  Texture2D,
  Texture3D,
  TextureCube,
  Texture1DArray,
  Texture2DArray,
  TextureCubeArray,
  RWTexture1D,
  RWTexture2D,
  RWTexture3D,
  RWTexture1DArray,
  RWTexture2DArray,
  Sampler,
  ComparisonSampler,
};

constexpr bool is_texture(Space space) { return space >= Space::Texture1D && space < Space::Sampler; }
constexpr bool is_sampler(Space space) { return space >= Space::Sampler; }
constexpr bool is_byte_addressed(Space space) { return space == Space::Bytes || space == Space::RWBytes; }
constexpr bool is_supplied_by_host(Space space) { return space <= Space::Uniform || space >= Space::Texture1D; }
constexpr bool is_writable(Space space) {
  if (space >= Space::Input) return space == Space::Output || (is_texture(space) && space >= Space::RWTexture1D);
  return space == Space::RWBuffer || space == Space::RWBytes || space >= Space::Group;
}

enum class MatrixLayout : uint8_t { RowMajor, ColumnMajor };

struct Field {
  std::string name;
  const Type* type = nullptr;
  /// Whether it is not `no_diff`, for the host. Autodiff does not ask: lowering detaches each use instead.
  bool is_differentiable = false;
  /// For the matrices in this field, where the source overrides the module's layout.
  std::optional<MatrixLayout> matrix_layout;

  auto operator<=>(const Field&) const = default;
};

/// Interned by `Types`, so equal types have one address.
struct Type {
  TypeKind kind = TypeKind::Scalar;
  ScalarKind scalar = ScalarKind::Bool;  ///< Of a scalar or a vector.
  const Type* element = nullptr;         ///< Of a vector, an array, a pointer or a handle.
  uint32_t length = 0;                   ///< Of a vector or an array.
  bool is_matrix = false;
  Space space = Space::Buffer;  ///< Of a handle.
  std::string name;             ///< Of a struct.
  std::vector<Field> fields;

  auto operator<=>(const Type&) const = default;

  bool is_scalar() const { return kind == TypeKind::Scalar; }
  bool is_vector() const { return kind == TypeKind::Vector; }
  bool is_array() const { return kind == TypeKind::Array; }
  bool is_unsized() const { return kind == TypeKind::Unsized; }
  bool is_struct() const { return kind == TypeKind::Struct; }
  bool is_pointer() const { return kind == TypeKind::Pointer; }
  bool is_memory() const { return kind == TypeKind::Memory; }
  /// A scalar or a vector: what elementwise ops take.
  bool is_primitive() const { return is_scalar() || is_vector(); }
  bool is_array_or_tape() const { return is_array() || is_unsized(); }

  /// These three hold for scalars and vectors.
  bool is_float() const { return is_primitive() && ombre::is_float(scalar); }
  bool is_integer() const { return is_primitive() && ombre::is_integer(scalar); }
  bool is_bool() const { return is_primitive() && scalar == ScalarKind::Bool; }

  /// The components of a scalar or a vector.
  uint32_t width() const { return is_vector() ? length : 1; }
  /// The number of elements or fields.
  uint32_t part_count() const { return is_struct() ? fields.size() : length; }
  const Type* part(size_t index) const { return is_struct() ? fields.at(index).type : element; }
  /// What is left after peeling off all array levels.
  const Type* innermost() const { return is_array_or_tape() ? element->innermost() : this; }
};

/// Makes and owns the types of one module.
class Types {
 public:
  Types();
  Types(const Types&) = delete;
  Types& operator=(const Types&) = delete;

  const Type* scalar(ScalarKind kind) const { return scalars_[static_cast<size_t>(kind)]; }
  const Type* boolean() const { return scalar(ScalarKind::Bool); }
  const Type* i32() const { return scalar(ScalarKind::I32); }
  const Type* u32() const { return scalar(ScalarKind::U32); }
  const Type* f32() const { return scalar(ScalarKind::F32); }
  /// A scalar if `width` is one.
  const Type* vector(ScalarKind kind, uint32_t width);
  const Type* matrix(ScalarKind kind, uint32_t rows, uint32_t columns);
  const Type* array(const Type* element, uint32_t length);
  const Type* unsized(const Type* element);
  const Type* structure(std::string name, std::vector<Field> fields);
  const Type* pointer(const Type* pointee);
  const Type* memory(Space space, const Type* contents);
  const Type* label();

 private:
  const Type* intern(Type type);

  std::set<Type> interned_;
  std::vector<const Type*> scalars_;
};

}  // namespace ombre::ir
