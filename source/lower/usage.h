#pragma once

#include <unordered_set>
#include <vector>

#include "check/typed_tree.h"
#include "lower/context.h"

namespace ombre::lower {

/// What one function's body does with its variables and its jumps. With this known ahead, a variable that never changes
/// needs no storage and a statement that nothing leaves needs no `scope`, which makes most functions straight-line
/// code.
struct Usage {
  void add(Context& context, const typed::Stmt& stmt);
  void add(Context& context, const typed::Expr& expr);

  /// Those that may be written, or whose address is needed.
  std::unordered_set<const typed::Variable*> stored;
  /// Those declared directly in a case of a switch, which later cases see.
  std::unordered_set<const typed::Variable*> shared_by_cases;
  /// The targets of a `break` or a `throw`.
  std::unordered_set<const typed::Stmt*> left;
  std::unordered_set<const typed::Stmt*> continued;
  /// The returns, and the throws that leave the function.
  size_t exit_count = 0;
  bool has_try = false;

 private:
  void mark_stored(const typed::Expr& place);
};

std::vector<const typed::Variable*> declared_directly_in(const typed::Stmt& stmt);

/// Whether control surely does not reach the end of `stmt`.
bool always_jumps(const typed::Stmt& stmt, const Usage& usage);

}  // namespace ombre::lower
