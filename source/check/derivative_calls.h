// The two kinds of call that Slang forbids in the body of a `[Differentiable]` function, unless it says `no_diff`.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "check/signatures.h"

namespace ombre::check {

/// Records a call that the checker has just resolved, if it may be of either kind.
void note_call(Checker& c, const Callee& callee, const Signature& signature, Location location);

/// Runs `check`, and forgets the calls that it records.
Expr* ignoring_calls(Checker& c, llvm::function_ref<Expr*()> check);

/// Reports `bwd_diff` in a function that `bwd_diff` is applied to, and a call that mixes values with pointer outputs.
/// Every body of the user's has been checked.
void check_derivative_calls(Checker& c);

}  // namespace ombre::check
