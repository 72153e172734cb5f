#pragma once

#include <optional>

#include "ir/builder.h"

namespace ombre::autodiff {

/// Carries values from each trip of a loop to the same trip of its linear twin.
///
/// A tape is an ordinary array value that the loop carries and sets one element of, so every pass, and forward mode
/// over the backward sweep, treat it like any other.
class Tapes {
 public:
  /// With no `capacity`, the tapes grow. If the loop `may_overrun` it, its last element serves all later trips.
  Tapes(ir::Loop recorder, ir::Loop reader, std::optional<uint32_t> capacity, bool may_overrun)
      : recorder_(recorder), reader_(reader), capacity_(capacity), may_overrun_(may_overrun) {}

  /// Records `value`, of the recorder's body, and reads it back with `in_reader`.
  ir::Value* carry(ir::Builder& in_reader, ir::Value* value);

  /// The tapes that have an element for each trip, as results of the recorder.
  const ir::Values& recorded() const { return recorded_; }

  /// Makes every derivative that passes the loop NaN if it did overrun.
  void poison_on_overrun();

 private:
  ir::Value* position(ir::Builder& builder, ir::Loop loop) const;
  size_t add_tape(const ir::Type* element, const std::string& name);
  ir::Value* carry_tape(ir::Builder& in_reader, ir::Value* inner);

  ir::Loop recorder_;
  ir::Loop reader_;
  std::optional<uint32_t> capacity_;
  bool may_overrun_;
  ir::Values recorded_;
};

/// What a branch yields in place of a value that only another branch has.
ir::Value* placeholder(ir::Builder& builder, const ir::Type* type);

/// `combine` applied to each scalar or vector of the values, which have one type.
ir::Value* map_elements(ir::Builder& builder, const ir::Values& values,
                        llvm::function_ref<ir::Value*(ir::Builder&, const ir::Values&)> combine);

}  // namespace ombre::autodiff
