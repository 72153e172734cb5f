#pragma once

#include "ir/builder.h"
#include "ir/layout.h"

namespace ombre::gpu {

/// How the contents of one global are declared to the target. Whatever the choices, a bool is a u32, a matrix is an
/// array of its rows or its columns, and empty fields are left out.
struct StoredForm {
  /// Vectors are arrays of scalars, which every target packs as C does.
  bool splits_vectors = false;
  /// Floats are unsigned integers, so that they can be compared and exchanged.
  bool floats_are_bits = false;
  /// The contents are the one element of an unsized array.
  bool is_one_element = false;
  /// Each element is inside a struct, since a buffer's element cannot be declared as an array.
  bool wraps_elements = false;
  /// Types are given up for 32-bit words, or for vectors of four words in a constant buffer. This serves any layout.
  bool is_words = false;
  /// The words have 64 bits instead, so that one atomic can reach any scalar.
  bool has_long_words = false;
};

/// Where a scalar, or a whole vector, is stored.
struct Cell {
  ir::Values path;
  /// Among words: the second word of a 64-bit scalar.
  ir::Values high_path;
  /// Among words: the position, in bits, of a scalar that is narrower than one.
  ir::Value* shift = nullptr;
};

/// Translates types and paths of a global's contents to those of a `StoredForm`.
class Storage {
 public:
  Storage(ir::Module& module, const ir::Type* contents, StoredForm form, ir::LayoutRules rules,
          bool is_constant_buffer);

  const ir::Type* type() const { return type_; }
  const StoredForm& form() const { return form_; }

  /// One cell for the whole of what `path` leads to, or one for each of its components.
  std::vector<Cell> cells(ir::Builder& builder, const ir::Values& path) const;
  /// The number of elements, given that of the stored array.
  ir::Value* length(ir::Builder& builder, ir::Value* stored_length) const;

 private:
  const ir::Type* stored(const ir::Type* type, ir::Layout::Order order) const;
  const ir::Type* stored_vector(ScalarKind kind, uint32_t width) const;
  const ir::Type* outermost_type() const;
  const ir::Type* words_type() const;
  uint32_t word_bytes() const { return form_.has_long_words ? 8 : 4; }
  bool is_empty(const ir::Type* type) const { return !type->is_unsized() && layout_.size(type) == 0; }
  std::vector<Cell> typed_cells(const ir::Values& path) const;
  std::vector<Cell> word_cells(ir::Builder& builder, const ir::Values& path) const;
  ir::Values word_path(ir::Builder& builder, ir::Value* base, uint64_t offset) const;

  ir::Module& module_;
  const ir::Type* contents_;
  StoredForm form_;
  ir::Layout layout_;
  bool is_constant_buffer_;
  const ir::Type* type_;
};

/// The unsigned integer kind of the same size.
ScalarKind bits_kind(ScalarKind kind);

}  // namespace ombre::gpu
