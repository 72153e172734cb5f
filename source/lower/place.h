#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "check/typed_tree.h"
#include "ir/builder.h"

namespace ombre::lower {

/// A value that memory holds as separate scalars, with a bool in one byte.
struct Scalars {
  const ir::Type* type;
  /// The buffer that has the scalars of a kind.
  std::function<ir::Value*(ScalarKind)> buffer;
  /// The index there of the part at a path.
  std::function<ir::Value*(ir::Builder&, const ir::Values& path)> locate;
};

constexpr ScalarKind packed_kind(ScalarKind kind) { return kind == ScalarKind::Bool ? ScalarKind::U8 : kind; }

/// Storage, or a value, with a path to a part of it. Reading `a[i].x` through one never copies all of `a`.
struct Place {
  static Place of_value(ir::Value* value) { return {.root = value}; }
  static Place of_memory(ir::Builder& builder, ir::Value* handle) {
    return {.root = builder.address(handle), .space = handle->type()->space};
  }
  static Place of_scalars(ir::Builder& builder, Scalars scalars);

  bool is_addressable() const;
  /// `path`, and on to the one component if it has just one.
  ir::Values full_path(ir::Module& module) const;
  /// Of what is at `path`.
  const ir::Type* whole_type() const;
  Place part(ir::Value* index) const;
  /// The matrices, if it is the struct that `ir::laid_out` puts around them; else itself.
  Place unwrapped(ir::Module& module) const;
  Place swizzled(const std::vector<uint32_t>& chosen) const;

  /// Only if it `is_addressable`, or is one scalar that is known.
  ir::Value* pointer(ir::Builder& builder) const;
  /// `type` is the value type, which may have carriers that memory lacks.
  ir::Value* load(ir::Builder& builder, const ir::Type* type) const;
  void store(ir::Builder& builder, ir::Value* value) const;

  /// A pointer, or else a value, which cannot be stored to.
  ir::Value* root = nullptr;
  /// Of a pointer into memory.
  std::optional<ir::Space> space;
  /// If set, `path` leads into this, and `root` only shows that it is storage.
  std::shared_ptr<const Scalars> scalars;
  ir::Values path;
  /// If there are any, it is these components of the vector or matrix at `path`...
  std::vector<uint32_t> components;
  /// ...or just the one of them at this index, which is not constant.
  ir::Value* component_index = nullptr;
  /// Whether all that is read or written loses its derivative.
  bool is_detached = false;
  /// A struct on the path whose `dadd` does not add, if there is one.
  const typed::Type* with_custom_sum = nullptr;
};

/// Applies `detach`, unless there is plainly no derivative to drop. An integer may hold the bits of a float.
ir::Value* detach(ir::Builder& builder, ir::Value* value);

}  // namespace ombre::lower
