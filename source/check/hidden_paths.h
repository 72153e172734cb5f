// Two ways in which a real number travels where no type shows it: as bits, and through a global variable.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "check/checker.h"

namespace ombre::check {

/// Knows which functions take those ways, themselves or in what they call.
class HiddenPaths {
 public:
  /// Every body of the user's has been checked.
  explicit HiddenPaths(Checker& c);

  /// Whether it reads a number's bits as another type, as `asuint` and `unpackHalf2x16ToFloat` do.
  bool casts_bits(Function& function) const;
  /// Where `call` puts a real number that may come from its arguments in a `static` or `groupshared` variable; or null.
  const Expr* global_set_by(const Expr& call) const;
  /// Whether the body of `function` takes either way.
  bool concerns(const Function& function) const { return casting_.contains(&function) || stores_.contains(&function); }

 private:
  void note(Function& function, const Expr& expr);
  const Expr* global_output_of(const Expr& call) const;
  void tell_callers();

  Checker& c_;
  std::unordered_map<const Function*, std::vector<const Function*>> callers_;
  std::unordered_set<const Function*> casting_;
  std::unordered_map<const Function*, const Expr*> stores_;
};

}  // namespace ombre::check
