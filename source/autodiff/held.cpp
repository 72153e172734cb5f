#include "autodiff/held.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Past this many, the parts of a global are not told apart, which keeps the search linear.
constexpr ptrdiff_t max_held_parts = 16;

bool may_overlap(const PartPath& first, const PartPath& second) {
  for (auto [a, b] : llvm::zip(first, second)) {
    if (a != b && a != any_index && b != any_index) return false;
  }
  return true;
}

}  // namespace

Dependence join(const Dependences& all) {
  Dependence joined = inactive;
  for (Dependence each : all) joined = join(joined, each);
  return joined;
}

PartPath part_path_of(const Instruction& access) {
  PartPath path;
  if (!access.has(Indexes)) return path;
  for (const Value* index : access.path()) path.push_back(constant_integer(index).value_or(any_index));
  return path;
}

bool HeldInMemory::add(Held held) {
  auto is_of_memory = [&](const Held& other) { return other.memory == held.memory; };
  if (llvm::count_if(entries, is_of_memory) >= max_held_parts) held.part.clear();
  for (Held& known : entries) {
    if (!is_of_memory(known) || known.part != held.part || known.is_from_rule != held.is_from_rule) continue;
    Dependence joined = join(known.dependence, held.dependence);
    return std::exchange(known.dependence, joined) != joined;
  }
  entries.push_back(std::move(held));
  return true;
}

void HeldInMemory::forget_losses(const Global& memory) {
  std::erase_if(entries, [&](const Held& held) { return held.memory == &memory && is_lost(held.dependence); });
}

Dependence HeldInMemory::at(const Global& memory, const PartPath& part) const {
  Dependence found = inactive;
  for (const Held& held : entries) {
    if (held.memory == &memory && may_overlap(held.part, part)) found = join(found, held.dependence);
  }
  return found;
}

}  // namespace ombre::autodiff
