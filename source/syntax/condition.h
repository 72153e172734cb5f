#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "base/diagnostics.h"
#include "syntax/token.h"

namespace ombre::syntax {

/// The truth of the expression after `#if`, with its macros already expanded. A malformed one is reported and false.
bool evaluate_condition(llvm::ArrayRef<Token> tokens, Location directive, Diagnostics& diagnostics);

}  // namespace ombre::syntax
