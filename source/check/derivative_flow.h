// What each local variable may hold, at the point that a walk through a body has reached.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include <unordered_map>

#include "check/checked_tree.h"

namespace ombre::check {

/// What a value has to do with derivatives.
struct Flow {
  bool carries = false;
  /// A call that is not differentiable dropped a derivative on the way to it.
  const Expr* dropped_by = nullptr;

  bool is_empty() const { return !carries && !dropped_by; }
  bool operator==(const Flow&) const = default;
  Flow& operator|=(const Flow& other) {
    carries |= other.carries;
    if (!dropped_by) dropped_by = other.dropped_by;
    return *this;
  }
};

/// It logs changes in place of copying itself at each branch, so a walk takes about linear time.
class FlowState {
 public:
  using Changes = std::unordered_map<const Variable*, Flow>;

  Flow get(const Variable* variable) const;
  void set(const Variable* variable, Flow flow);
  void add(const Variable* variable, Flow flow) { set(variable, flow |= get(variable)); }

  /// Runs `walk`, undoes what it did, and returns that.
  Changes try_out(llvm::function_ref<void()> walk);
  /// Goes on after exactly one of `branches`.
  void merge(const std::vector<Changes>& branches);

 private:
  Changes flows_;
  std::vector<std::pair<const Variable*, Flow>> undo_;
};

}  // namespace ombre::check
