// How a type's fields are stored, as far as the language itself can tell: `sizeof`, `alignof` and bit fields.
#pragma once

#include "check/checker.h"

namespace ombre::check {

struct Layout {
  int64_t size = 0;
  int64_t alignment = 1;
};

/// In both, each scalar is aligned to its own size.
enum class LayoutRule : uint8_t {
  Natural,  ///< What plain `sizeof` gives: nothing pads the end of a struct or an array, and a `bool` is one byte.
  Buffer,   ///< As C lays it out, but a `bool` is four bytes. `sizeof(T, DefaultDataLayout)`.
};

/// None for a type that is generic or has no size.
std::optional<Layout> natural_layout(Checker& c, const Type* type, LayoutRule rule = LayoutRule::Natural);

/// The members that a struct stores. Adjacent bit fields share one.
struct StoredFields {
  struct Slot {
    const Type* type;
    /// The field, or the first of the bit fields.
    Variable* field;
  };
  struct Position {
    uint32_t slot;
    uint32_t bit_offset;
  };
  std::vector<Slot> slots;
  /// One for each field.
  std::vector<Position> positions;
};

const StoredFields& stored_fields(Checker& c, const Type* structure);

}  // namespace ombre::check
