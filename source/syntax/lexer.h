#pragma once

#include <string_view>
#include <vector>

#include "base/diagnostics.h"
#include "syntax/token.h"

namespace ombre::syntax {

/// Splits `text`, which is the text of `file` if there is one, into tokens. The last is TokenKind::End.
/// It reports nothing, since what is wrong may lie in code that is skipped. `overruns` gets the marks of comments that
/// seem to run on over code: a backslash at the end of a line, or a `/*` inside a comment that spans a statement.
std::vector<Token> tokenize(std::string_view text, const SourceFile* file = nullptr,
                            std::vector<Location>* overruns = nullptr);

void report_comment_overrun(Location mark, Diagnostics& diagnostics);

/// Says what is wrong with a token of kind Invalid.
void report_invalid_token(const Token& token, Diagnostics& diagnostics);

/// Reports a file in UTF-16 or UTF-32, and returns whether the file can be read.
bool check_encoding(const SourceFile& file, Diagnostics& diagnostics);

}  // namespace ombre::syntax
