#pragma once

#include <map>

#include "ir/builder.h"
#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Finds the lengths that would make the checks of a kernel's indices needless. See `LengthAssumption`.
class LengthAssumptions {
 public:
  /// `elements` are the values that hold the number of a mapped kernel's element.
  LengthAssumptions(const std::vector<Parameter>& parameters, ir::Values elements);

  /// The number of an assumption under which `index` is inside `buffer`, unless too little is known of the index.
  std::optional<size_t> cover(const ir::Value* buffer, const ir::Value* index);
  /// Whether that assumption holds: a constant by the time that the kernel is compiled.
  static ir::Value* test(ir::Builder& builder, size_t number);

  const std::vector<LengthAssumption>& all() const { return assumptions_; }

 private:
  std::map<const ir::Value*, size_t> arguments_;
  ir::Values elements_;
  std::vector<LengthAssumption> assumptions_;
  /// By the argument, and by whether it is indexed by the element.
  std::map<std::pair<size_t, bool>, size_t> numbers_;
};

/// The macro that tells a kernel whether its assumption of this number holds.
std::string assumption_macro(size_t number);
/// The macro that tells it whether all of its buffers start at multiples of `assumed_alignment`.
constexpr std::string_view alignment_macro = "OMBRE_IS_ALIGNED";
constexpr size_t assumed_alignment = 16;

}  // namespace ombre::gpu
