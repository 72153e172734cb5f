#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "syntax/tree.h"

namespace ombre::syntax {

/// No tree is deeper than this, so later stages may walk one by recursion.
constexpr int max_nesting = 1000;

struct Options {
  /// Searched by `#include`, after the folder of the including file.
  std::vector<std::string> include_directories;
  /// Macros, as names and replacement text.
  std::vector<std::pair<std::string, std::string>> defines;
  int language_version = 2018;
};

/// Null if there is no readable file at `path`.
std::unique_ptr<SourceFile> read_source_file(const std::string& path);

/// Preprocesses and parses a file. After an error the tree holds only the parts that parsed, and no required child is
/// null; checking it would report follow-on errors.
std::unique_ptr<Tree> parse(std::unique_ptr<SourceFile> file, const Options& options, Diagnostics& diagnostics);

/// Parses text such as "f<float, 3>" or "Type.method" into Tree::expression, which is null after an error.
std::unique_ptr<Tree> parse_expression(std::string text, Diagnostics& diagnostics);

}  // namespace ombre::syntax
