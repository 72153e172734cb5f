#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "check/typed_tree.h"
#include "ir/type.h"

namespace ombre::lower {

/// Generated code holds a half in a type of its own, so one crosses to and from other code as a float.
constexpr ScalarKind crossing_kind(ScalarKind kind) { return kind == ScalarKind::F16 ? ScalarKind::F32 : kind; }

std::string_view c_scalar_name(ScalarKind kind);
/// Such as "::float3". A `width` of zero is a scalar.
std::string cuda_primitive_name(ScalarKind kind, uint32_t width);

/// Names and declares the types of one CUDA file as slangc does, since a host's code mentions them.
/// prelude/targets/cuda_host.h has those that do not depend on the source.
class CudaTypes {
 public:
  /// slangc lays a type out in three ways, and names each.
  enum class Form : uint8_t {
    Value,   ///< Given to a device function. It has CUDA's vectors, and a matrix is its rows.
    Packed,  ///< Given to a kernel. Vectors and matrices are arrays of scalars.
    Stored,  ///< Behind a pointer. A matrix follows its layout.
  };

  explicit CudaTypes(ir::MatrixLayout matrix_layout) : matrix_layout_(matrix_layout) {}

  std::string name(const typed::Type& type, Form form);
  /// What follows a value's name to give a field, or a scalar of a vector or a matrix, counting row by row.
  std::string member(const typed::Type& type, Form form, uint32_t index);
  /// All that was named so far, each type after those inside it.
  const std::string& declarations() const { return declarations_; }

 private:
  struct Declared {
    std::string name;
    std::vector<std::string> fields;
  };
  /// The type and the name of each field.
  using Fields = std::vector<std::pair<std::string, std::string>>;

  std::string number(const typed::Type& type, Form form, ir::MatrixLayout layout);
  std::string name(const typed::Type& type, Form form, ir::MatrixLayout layout);
  const Declared& packed_numbers(const typed::Type& type);
  const Declared& structure(const typed::Type& type, Form form);
  const Declared& declare(const std::string& stem, const Fields& fields);
  std::string numbered(const std::string& stem);

  ir::MatrixLayout matrix_layout_;
  /// By their contents, since each function's program has types of its own.
  std::map<std::pair<std::string, Fields>, Declared> declared_;
  std::map<std::string, unsigned> name_counts_;
  std::string declarations_;
};

}  // namespace ombre::lower
