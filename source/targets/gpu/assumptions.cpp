#include "targets/gpu/assumptions.h"

#include <algorithm>

#include "analysis/ranges.h"

namespace ombre::gpu {

using namespace ir;

namespace {

/// A wider range is more likely a mask or a type's own than a buffer's length, and would spoil the assumption for the
/// buffer's other indices.
constexpr Range telling_indices = {0, (1 << 26) - 1};

}  // namespace

LengthAssumptions::LengthAssumptions(const std::vector<Parameter>& parameters, Values elements)
    : elements_(std::move(elements)) {
  for (const Parameter& parameter : parameters) {
    if (parameter.role == Parameter::Role::Argument) arguments_[parameter.global] = parameter.argument;
  }
}

std::optional<size_t> LengthAssumptions::cover(const Value* buffer, const Value* index) {
  bool is_element = llvm::is_contained(elements_, index);
  Range range = is_element ? Range{0, 0} : range_of(index);
  if (!arguments_.contains(buffer) || !telling_indices.contains(range)) return std::nullopt;
  size_t argument = arguments_.at(buffer);
  auto [entry, is_new] = numbers_.try_emplace({argument, is_element}, assumptions_.size());
  if (is_new) assumptions_.push_back({.argument = argument});
  std::optional<uint32_t>& least = assumptions_[entry->second].least_length;
  if (!is_element) least = std::max<uint32_t>(least.value_or(0), range.greatest + 1);
  return entry->second;
}

Value* LengthAssumptions::test(Builder& builder, size_t number) {
  Instruction& macro = builder.create(Op::ForeignValue, {}, {builder.types().boolean()});
  macro.attributes.text = assumption_macro(number);
  return macro.result();
}

std::string assumption_macro(size_t number) { return "OMBRE_HOLDS_" + std::to_string(number); }

}  // namespace ombre::gpu
