// Pointers and tensors, in each of the ways in which a host gives memory. See `Addressing`.
#pragma once

#include <map>

#include "lower/place.h"
#include "lower/type_map.h"

namespace ombre::lower {

/// The positions of the fields of the prelude's `TensorView`.
enum TensorField : uint8_t { TensorData, TensorStrides, TensorSizes, TensorDims };

inline bool is_tensor_view(const typed::Type& type) {
  return !type.fields.empty() && type.fields[TensorData].type->intrinsic == "tensor_data";
}

/// For the hosts that bind buffers by name.
[[noreturn]] void refuse_pointer_parameter(Location location);

/// With `Addressing::Bound`, a pointer is a struct of a buffer, an index and whether it is set. The buffer of a tensor
/// holds its scalars, and a bool as a byte.
///
/// With `Addressing::Native`, a pointer is its address. All memory is then one buffer for each scalar type, which is
/// indexed by address, so that the optimiser takes any two pointers for what may overlap.
class Pointers {
 public:
  /// Errors are reported at wherever `blamed` then is.
  Pointers(ir::Module& module, TypeMap& types, const Location& blamed)
      : module_(module), types_(types), blamed_(blamed) {}

  /// `source` is a pointer, a tensor's data or a structured buffer, of the type `type`. A tensor's index counts in the
  /// unit of its strides.
  Place element(ir::Builder& builder, const typed::Type& type, ir::Value* source, ir::Value* index);
  Place tensor_element(ir::Builder& builder, const typed::Type& view_type, ir::Value* view, const ir::Values& indices);
  ir::Value* address_of(ir::Builder& builder, const Place& place, const typed::Type& pointer_type);
  ir::Value* is_set(ir::Builder& builder, ir::Value* pointer);
  /// Between pointers of any types, and addresses.
  ir::Value* cast(ir::Value* from, const ir::Type* to) const;
  /// The bytes that a tensor's stride of one steps over.
  uint32_t stride_unit(const typed::Type& data_type) const;

 private:
  Place native_place(ir::Builder& builder, const ir::Type* type, ir::Value* address);
  ir::Value* native_memory(ScalarKind kind);

  ir::Module& module_;
  TypeMap& types_;
  const Location& blamed_;
  std::map<ScalarKind, ir::Global*> native_memories_;
};

}  // namespace ombre::lower
