#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/effects.h"
#include "passes/in_place/signature.h"
#include "passes/update_in_place.h"

namespace ombre::in_place {

/// Where each array of one function lives. An array value is one of:
/// - stored, in some `Storage`;
/// - a view: an `extract` or a `read` that is looked up in its source each time;
/// - a recipe: a constant, `undefined`, `construct` or `splat` that is written out wherever it is needed.
struct StoragePlan {
  struct Storage {
    const ir::Type* type = nullptr;
    std::string name;
    /// Set if the caller supplies it. Those past the old parameters hold results.
    std::optional<size_t> parameter;
    /// Otherwise, where to allocate it.
    ir::Region* home = nullptr;
  };

  /// The moves of an instruction all happen at once, just before it. The source of most is already in place.
  struct Move {
    ir::Value* source = nullptr;
    size_t storage = 0;
    /// Which operand of the instruction the source is.
    size_t operand = 0;
  };

  std::vector<Storage> storages;
  std::unordered_map<const ir::Value*, size_t> stored;
  std::unordered_map<const ir::Instruction*, std::vector<Move>> moves;
  Signature signature;
};

/// Works like leaving SSA form. Each operand whose array an instruction takes over (that of an `insert`, a `yield`, a
/// loop or a call that overwrites it) is a move into a slot. A source shares storage with its slot unless their
/// lifetimes overlap, and the moves in the deepest loops get the first chance.
///
/// `signatures` must hold those of the function's callees.
StoragePlan plan_storage(ir::Function& function, const Signatures& signatures, Effects& effects,
                         const InPlaceOptions& options);

}  // namespace ombre::in_place
