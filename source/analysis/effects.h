#pragma once

#include <unordered_map>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// What some code may do besides computing its results. Two globals never share storage.
struct EffectSummary {
  /// In order of first access.
  std::vector<ir::Global*> reads;
  std::vector<ir::Global*> writes;
  /// Access through a handle or a pointer that is not itself a global, and so may be to any memory.
  bool reads_indirectly = false;
  bool writes_indirectly = false;
  /// It does something besides writing memory that can be seen, such as printing.
  bool is_observable = false;
  /// It involves other invocations, whose writes may be visible afterwards.
  bool is_convergent = false;
  /// It calls a function with a derivative rule of the user's, which autodiff must find once for each call.
  bool has_user_rule = false;
  /// It may index out of range, fail a check, or loop for long.
  bool may_misbehave = false;

  /// Whether running it once more or once less would show.
  bool has_effects() const { return is_observable || writes_indirectly || !writes.empty(); }
  /// Whether memory other than `writes` may hold something else afterwards.
  bool clobbers_all() const { return writes_indirectly || is_convergent; }
  /// Whether this code may change what `reader` reads.
  bool clobbers(const EffectSummary& reader) const;
  void include(const EffectSummary& other);
};

/// Whether it is `Pure`, and not the `length` of a tape in local memory, which writes make longer.
bool is_pure(const ir::Instruction& instruction);

/// Answers for any instruction, with its regions and its callee. A derivative call also has the effects of every rule
/// that its callee reaches.
///
/// What it learns of functions and globals is cached. That stays safe while they are optimised, but not if they gain
/// effects. Asking about an instruction with regions walks them.
class Effects {
 public:
  EffectSummary of(const ir::Instruction& instruction);
  /// Of its body alone.
  const EffectSummary& of(ir::Function& function);

  /// Whether it may be erased when nothing uses its results.
  bool is_removable(const ir::Instruction& instruction);
  /// Whether it may run, in the same state of memory, where the program would have skipped it.
  bool is_speculatable(const ir::Instruction& instruction);
  /// Whether the module may write `global`.
  bool is_written(const ir::Global& global);

 private:
  void add(const ir::Instruction& instruction, EffectSummary& summary);
  const EffectSummary& of_derivative(ir::Function& function);

  std::unordered_map<const ir::Function*, EffectSummary> bodies_;
  std::unordered_map<const ir::Function*, EffectSummary> derivatives_;
  std::unordered_map<const ir::Global*, bool> is_written_;
};

}  // namespace ombre
