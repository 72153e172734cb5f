#pragma once

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <optional>
#include <utility>

#include "check/typed_tree.h"
#include "ir/builder.h"

namespace ombre::lower {

/// How the host gives memory. See lower/pointers.h.
enum class Addressing : uint8_t {
  Bound,     ///< Each buffer is a global, which the host binds.
  Native,    ///< By addresses, as in C.
  Numbered,  ///< It does not: the code runs on the host, and knows a tensor only by a number.
};

/// Gives each type of the language its IR types.
///
/// An IR tangent has the type of its primal. Where a struct's `Differential` does not fit in that, or is a pointer to
/// other memory, the struct's values get one more field, the *carrier*, to hold it. Memory and the host never see one.
class TypeMap {
 public:
  TypeMap(ir::Types& types, Addressing addressing) : addressing(addressing), types_(types) {}

  /// `void` and an array of no elements are an empty struct.
  const ir::Type* value(const typed::Type& type) { return lower(type, true); }
  /// With no carrier anywhere inside.
  const ir::Type* stored(const typed::Type& type) { return lower(type, false); }

  bool has_carrier(const typed::Type& type);
  /// Whether it holds floats or buffers, through which a derivative could pass.
  bool may_hold_derivative(const typed::Type& type) { return (traits(type) & (Floats | Handles)) != 0; }
  bool holds_handles(const typed::Type& type) { return (traits(type) & Handles) != 0; }
  bool holds_atomics(const typed::Type& type) { return (traits(type) & Atomics) != 0; }
  /// Whether its `Differential` repeats a part of the value: which type or whether any is there.
  bool holds_tags(const typed::Type& type) { return (traits(type) & Tags) != 0; }
  /// Whether it is a constant buffer with handles inside, whose IR value is its contents and not a handle.
  bool is_transparent_block(const typed::Type& type);

  const Addressing addressing;

 private:
  enum Trait : uint8_t { Floats = 1, Handles = 2, Atomics = 4, Tags = 8 };

  uint8_t traits(const typed::Type& type);
  const ir::Type* lower(const typed::Type& type, bool with_carriers);
  const ir::Type* lower_new(const typed::Type& type, bool with_carriers);
  const ir::Type* lower_struct(const typed::Type& type, bool with_carriers);
  /// Whether it is a handle that this addressing gives as plain numbers.
  bool is_address(const typed::Type& type) const;
  const ir::Type* lower_pointer(const typed::Type& type);
  const ir::Type* lower_opaque(const typed::Type& type, bool with_carriers);

  ir::Types& types_;
  std::map<std::pair<const typed::Type*, bool>, const ir::Type*> lowered_;
  std::map<const typed::Type*, uint8_t> traits_;
};

inline bool is_structured_buffer(const typed::Type& type) {
  return type.intrinsic == "buffer" || type.intrinsic == "rw_buffer";
}
/// A `Ptr`, or the data of a tensor.
inline bool is_pointer(const typed::Type& type) {
  return type.intrinsic == "pointer" || type.intrinsic == "tensor_data";
}

std::optional<ir::MatrixLayout> matrix_layout_of(const typed::Annotations& annotations);

/// An array of `type` whose element at each index is made by `element`. A long one is made in a loop.
ir::Value* build_array(ir::Builder& builder, const ir::Type* type,
                       llvm::function_ref<ir::Value*(ir::Builder&, ir::Value* index)> element);

/// Converts between the value type and the stored type of one type. New carriers are zero.
ir::Value* adjust_carriers(ir::Builder& builder, ir::Value* value, const ir::Type* to);

}  // namespace ombre::lower
