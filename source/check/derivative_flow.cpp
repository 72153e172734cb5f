#include "check/derivative_flow.h"

#include <utility>

namespace ombre::check {

Flow FlowState::get(const Variable* variable) const {
  auto found = flows_.find(variable);
  return found == flows_.end() ? Flow() : found->second;
}

void FlowState::set(const Variable* variable, Flow flow) {
  Flow& current = flows_[variable];
  if (current != flow) undo_.emplace_back(variable, std::exchange(current, flow));
}

FlowState::Changes FlowState::try_out(llvm::function_ref<void()> walk) {
  size_t start = undo_.size();
  walk();
  Changes changes;
  for (; undo_.size() > start; undo_.pop_back()) {
    auto [variable, before] = undo_.back();
    changes.emplace(variable, std::exchange(flows_[variable], before));
  }
  return changes;
}

void FlowState::merge(const std::vector<Changes>& branches) {
  std::unordered_map<const Variable*, std::pair<Flow, size_t>> joined;
  for (const Changes& changes : branches) {
    for (auto [variable, flow] : changes) {
      joined[variable].first |= flow;
      ++joined[variable].second;
    }
  }
  for (auto [variable, entry] : joined) {
    auto [flow, count] = entry;
    count == branches.size() ? set(variable, flow) : add(variable, flow);
  }
}

}  // namespace ombre::check
