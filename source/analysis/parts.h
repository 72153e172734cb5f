#pragma once

#include <compare>
#include <vector>

#include "ir/builder.h"

namespace ombre {

/// One scalar inside a value.
struct Part {
  ir::Value* whole;
  std::vector<uint32_t> path;

  auto operator<=>(const Part&) const = default;

  /// The same part of another value of the same shape.
  Part of(ir::Value* other) const { return {other, path}; }
  ir::Values indices(ir::Module& module) const;
  ir::Value* extract(ir::Builder& builder) const { return builder.extract(whole, indices(builder.module())); }
};

/// Each scalar of a scalar, a vector or an array, in order.
std::vector<Part> scalar_parts(ir::Value* whole);

/// Follows `part` back through the ops that only move parts about, as far as their indices are constants.
Part origin_of(Part part);

}  // namespace ombre
