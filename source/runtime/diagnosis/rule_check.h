#pragma once

#include <set>
#include <unordered_map>

#include "runtime/diagnosis/graph.h"

namespace ombre::runtime::diagnosis {

/// Compares the user's rules with central differences of their own functions, for the operands of each call in a run.
class RuleCheck {
 public:
  RuleCheck(const Trace& trace, double tolerance) : trace_(trace), tolerance_(tolerance) {}

  /// For `Trace::on_call`.
  void check(const interpreter::Invocation& invocation, Site call);
  /// One for each rule that is wrong or could not be checked in full, innermost first.
  std::vector<Finding> findings() const;

 private:
  void add(Finding finding, Site call);

  const Trace& trace_;
  double tolerance_;
  std::unordered_map<const ir::Function*, uint32_t> checked_calls_;
  std::set<const ir::Function*> wrong_;
  std::set<const ir::Function*> nonlinear_;
  std::set<const ir::Function*> unchecked_;
  std::vector<Finding> findings_;
};

}  // namespace ombre::runtime::diagnosis
