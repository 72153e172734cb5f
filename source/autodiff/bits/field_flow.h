#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "autodiff/bits/fields.h"

namespace ombre::autodiff {

/// The fields that each word of a byte-address buffer may have, if the buffer holds floats of this format.
BitFields fields_of_word(FloatFormat format);

/// Finds the fields that each integer and each global may hold. It does not tell the calls to a function apart.
class FieldFlow {
 public:
  FieldFlow(const CallGraph& graph, PossibleBits& possible) : graph_(graph), possible_(possible) {}

  /// Follows `field` from `value` to all that it reaches.
  void spread(const ir::Value* value, BitField field);

  const BitFields& of(const ir::Value* value) const;
  const BitFields& of_result(const ir::Function& function, size_t position) const;
  /// The formats of the fields that are turned back into the floats that they were.
  const std::set<FloatFormat>& decoded_formats() const { return decoded_formats_; }

  /// The field that `memory` has, once `field` is stored there.
  static BitField as_stored(const ir::Global& memory, BitField field);
  /// Whether the call cannot be given more arguments and results.
  bool is_opaque(const ir::Instruction& call) const;

 private:
  void reach(const ir::Value* value, BitField field);
  void follow(const ir::Use& use, BitField field);
  void follow_into_control(const ir::Instruction& control, size_t position, BitField field);
  void follow_out_of(const ir::Function& function, size_t position, BitField field);
  void follow_access(const ir::Instruction& access, size_t position, BitField field);

  const CallGraph& graph_;
  PossibleBits& possible_;
  std::unordered_map<const ir::Value*, BitFields> fields_;
  std::map<std::pair<const ir::Function*, size_t>, BitFields> result_fields_;
  std::vector<std::pair<const ir::Value*, BitField>> pending_;
  std::set<FloatFormat> decoded_formats_;
};

/// Where `field` goes among `fields`, which has it or else was full and has a smeared one.
size_t position_among(const BitFields& fields, BitField field);

}  // namespace ombre::autodiff
