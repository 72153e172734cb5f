#pragma once

#include "ir/instruction.h"

namespace ombre {

/// The place that `a.b[i].c` names: a root, and the indices that lead from it.
struct Address {
  /// A `variable`, a memory handle, or a pointer whose origin is not in sight.
  ir::Value* root = nullptr;
  ir::Values path;
};

/// Follows a pointer back through `element` and `address`. A handle is its own root.
Address address_of(ir::Value* pointer_or_handle);

/// What a `load`, `store`, `read`, `write`, `accumulate` or atomic touches; of a `copy`, what it writes.
Address accessed_address(const ir::Instruction& access);
/// What a `copy` reads.
Address copy_source(const ir::Instruction& copy);

enum class Overlap : uint8_t {
  Cannot,
  May,   ///< Also where one place lies inside the other.
  Must,  ///< The very same place. It may still be out of range, where a read does not give back what was written.
};

/// Of two paths into one object. Each index is taken to have the same value at both uses, so the answer does not hold
/// between different trips of a loop.
Overlap overlap(ir::ArrayRef<ir::Value*> first, ir::ArrayRef<ir::Value*> second);
Overlap overlap(const Address& first, const Address& second);

/// Whether two roots may name the same storage.
bool may_alias(const ir::Value* first, const ir::Value* second);

/// Whether `path` is constant and stays inside `type`.
bool is_in_range(const ir::Type* type, ir::ArrayRef<ir::Value*> path);

}  // namespace ombre
