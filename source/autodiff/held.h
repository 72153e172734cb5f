// What a value or a place in memory holds of a derivative.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"

namespace ombre::autodiff {

/// `inactive`, `active`, or any greater number, which names a place where the derivative was lost.
using Dependence = uint32_t;
using Dependences = std::vector<Dependence>;

/// Its derivative is zero.
constexpr Dependence inactive = 0;
constexpr Dependence active = 1;

constexpr bool is_lost(Dependence dependence) { return dependence > active; }
/// Of what is made from both. It keeps the first loss, so a search that joins again and again comes to an end.
constexpr Dependence join(Dependence a, Dependence b) { return is_lost(a) || a > b ? a : b; }
Dependence join(const Dependences& all);

/// The indices that lead to a part of a global. One that is known only at run time is `any_index`.
using PartPath = std::vector<int64_t>;
constexpr int64_t any_index = -1;
PartPath part_path_of(const ir::Instruction& access);

/// What some code has stored in a part of a global.
struct Held {
  const ir::Global* memory = nullptr;
  PartPath part;
  Dependence dependence = inactive;
  /// A function with a rule of the user's stored it.
  bool is_from_rule = false;

  auto operator<=>(const Held&) const = default;
};

/// All that has been stored so far, even if it may have been overwritten since.
struct HeldInMemory {
  /// Returns whether that was news.
  bool add(Held held);
  /// For when all of `memory` is overwritten.
  void forget_losses(const ir::Global& memory);
  /// What a read of that part may give.
  Dependence at(const ir::Global& memory, const PartPath& part) const;

  std::vector<Held> entries;

  auto operator<=>(const HeldInMemory&) const = default;
};

}  // namespace ombre::autodiff
