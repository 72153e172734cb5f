#pragma once

#include <vector>

#include "base/diagnostics.h"
#include "syntax/parser.h"
#include "syntax/token.h"

namespace ombre::syntax {

/// The tokens of the tree's first file, with directives obeyed and macros expanded; the last is TokenKind::End.
/// Adds included files to the tree, and sets its language version. `#line` is accepted and changes nothing, since a
/// diagnostic quotes the line that it names.
std::vector<Token> preprocess(Tree& tree, const Options& options, Diagnostics& diagnostics);

}  // namespace ombre::syntax
