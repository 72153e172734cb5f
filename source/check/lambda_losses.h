// A lambda is differentiable without saying so, and most are never differentiated. So what would be an error in its
// body only makes it not differentiable, and what would be a warning waits until the lambda gets a derivative.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "check/checker.h"

namespace ombre::check {

/// Lives in `Checker::memory`. A lambda is named by its `operator()`.
class LambdaLosses {
 public:
  void add(Function& lambda) { all_.push_back(&lambda); }
  const std::vector<Function*>& all() const { return all_; }

  void note_lossy(const Function& lambda) { lossy_.insert(&lambda); }
  bool is_lossy(const Function& function) const { return lossy_.contains(&function); }

  /// The result is valid until the next one.
  Diagnostic& hold_warning(const Function& lambda, Location location, std::string message);
  /// `call` takes a derivative, so any lambda among its operands may get one, if `caller` does.
  void note_derivative_passed(const Function& caller, const Expr& call);
  /// Where no flow shows it: under `fwd_diff` or `bwd_diff`, or behind an interface that says it is differentiable.
  void note_if_differentiated(Checker& c, const Expr& expr);
  /// Reports those of the lambdas that get a derivative.
  void release_warnings(Checker& c);

 private:
  std::vector<Function*> all_;
  std::unordered_set<const Function*> lossy_;
  /// By closure.
  std::unordered_map<const Decl*, std::vector<std::pair<Location, Diagnostic>>> warnings_;
  /// The closures that get a derivative from the code of each closure; under null, from any other code.
  std::unordered_map<const Decl*, std::vector<const Decl*>> differentiated_by_;
};

}  // namespace ombre::check
