#include "syntax/preprocessor.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>

#include "syntax/condition.h"
#include "syntax/lexer.h"
#include "syntax/macros.h"

namespace ombre::syntax {
namespace {

namespace fs = std::filesystem;
using Tokens = llvm::ArrayRef<Token>;

constexpr int max_include_depth = 200;
constexpr size_t max_included_tokens = 20'000'000;

std::string join(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.follows_space && !text.empty()) text += ' ';
    text += token.text;
  }
  return text;
}

std::optional<int> language_version(std::string_view name) {
  static const std::map<std::string_view, int> versions = {
      {"legacy", 2018}, {"default", 2018}, {"2018", 2018}, {"2025", 2025}, {"202a", 2025}, {"2026", 2026},
      {"202b", 2026},   {"latest", 2026},  {"2027", 2027}, {"202c", 2027}, {"next", 2027}};
  const auto found = versions.find(name);
  return found == versions.end() ? std::nullopt : std::optional(found->second);
}

class Preprocessor {
 public:
  Preprocessor(Tree& tree, const Options& options, Diagnostics& diagnostics)
      : tree_(tree), options_(options), diagnostics_(diagnostics), macros_(tree, diagnostics) {}

  std::vector<Token> run() {
    for (const char* name : {"__SLANG__", "__SLANG_COMPILER__", "__OMBRE__"}) predefine(name, "1");
    predefine("__HLSL__", "0");
    for (const auto& [name, value] : options_.defines) predefine(name, value);
    for (const auto& [name, value] : options_.defines) macros_.protect(name);
    File& file = add_file(*tree_.files.front());
    output_.reserve(file.tokens.size());
    process(file);
    output_.push_back(file.tokens.back());
    return std::move(output_);
  }

 private:
  struct File {
    const SourceFile* source = nullptr;
    std::vector<Token> tokens;
    /// See `tokenize`.
    std::vector<Location> comment_overruns;
    size_t passed_overruns = 0;
    bool is_once_only = false;
  };

  /// An `#if` whose `#endif` is still to come.
  struct Conditional {
    Location location;
    bool is_active;
    /// No later branch may be taken.
    bool is_settled;
    bool has_else = false;
  };
  using Conditionals = std::vector<Conditional>;

  static bool is_active(const Conditionals& open) { return open.empty() || open.back().is_active; }

  static std::string identity(const std::string& path) {
    std::error_code error;
    const fs::path canonical = fs::canonical(path, error);
    return error ? path : canonical.string();
  }

  void predefine(std::string_view name, std::string_view value) {
    std::vector<Token> tokens = tokenize(tree_.keep(fmt::format("{} {}", name, value)));
    tokens.pop_back();
    if (tokens.empty() || tokens[0].kind != TokenKind::Identifier || tokens[0].text != name.substr(0, name.find('('))) {
      diagnostics_.error({}, "bad-macro", fmt::format("'{}' cannot be the name of a macro", name));
      return;
    }
    macros_.define(tokens);
  }

  File& add_file(const SourceFile& source) {
    File& file = files_[source.is_prelude() ? source.path() : identity(source.path())];
    file.source = &source;
    file.tokens = tokenize(check_encoding(source, diagnostics_) ? source.text() : "", &source, &file.comment_overruns);
    return file;
  }

  void process(File& file) {
    Conditionals open;
    // Text waits here until a directive could change its meaning, so that a macro call may span an `#if`.
    std::vector<Token> pending;
    const auto flush = [&] {
      const size_t start = output_.size();
      macros_.expand(pending, output_);
      for (size_t i = start; i < output_.size(); ++i) output_[i].packing = packing_;
      pending.clear();
    };
    for (const Token* token = file.tokens.data();;) {
      pass_comments(file, *token, is_active(open));
      if (token->kind == TokenKind::End) break;
      const Token* first = token;
      do ++token;
      while (!token->starts_line);
      if (first->kind != TokenKind::Hash) {
        if (is_active(open)) pending.insert(pending.end(), first, token);
      } else if (const Tokens line(first + 1, token); !line.empty() && !branch(line, open) && is_active(open)) {
        flush();
        obey(line[0], line.drop_front(), file);
      }
    }
    flush();
    for (const Conditional& conditional : open) {
      diagnostics_.error(conditional.location, "unclosed-conditional", "this conditional has no '#endif'");
    }
  }

  /// Reports, once, the comments before `token` that run on over code, unless that code is skipped anyway.
  void pass_comments(File& file, const Token& token, bool is_active) {
    std::vector<Location>& marks = file.comment_overruns;
    for (; file.passed_overruns < marks.size() && marks[file.passed_overruns].offset < token.location.offset;
         ++file.passed_overruns) {
      if (is_active) report_comment_overrun(marks[file.passed_overruns], diagnostics_);
    }
  }

  /// Returns whether `line` is a conditional directive.
  bool branch(Tokens line, Conditionals& open) {
    const Token& name = line[0];
    if (name.is("if") || name.is("ifdef") || name.is("ifndef")) {
      const bool is_taken = is_active(open) && holds(name, line.drop_front());
      open.push_back({name.location, is_taken, is_taken || !is_active(open)});
      return true;
    }
    if (!name.is("elif") && !name.is("else") && !name.is("endif")) return false;
    if (open.empty()) {
      diagnostics_.error(name.location, "bad-directive", fmt::format("this '#{}' has no '#if'", name.text));
    } else if (name.is("endif")) {
      open.pop_back();
    } else if (Conditional& conditional = open.back(); conditional.has_else) {
      diagnostics_.error(name.location, "bad-directive", fmt::format("this '#{}' comes after '#else'", name.text));
    } else {
      conditional.has_else = name.is("else");
      conditional.is_active = !conditional.is_settled && (conditional.has_else || holds(name, line.drop_front()));
      conditional.is_settled |= conditional.is_active;
    }
    return true;
  }

  bool holds(const Token& directive, Tokens rest) {
    if (directive.is("ifdef") || directive.is("ifndef")) {
      return starts_with_name(directive, rest) && macros_.is_defined(rest[0].text) == directive.is("ifdef");
    }
    std::vector<Token> expanded;
    macros_.expand(replace_defined(rest), expanded);
    return evaluate_condition(expanded, directive.location, diagnostics_);
  }

  std::vector<Token> replace_defined(Tokens tokens) {
    const auto kind_at = [&](size_t i) { return i < tokens.size() ? tokens[i].kind : TokenKind::End; };
    std::vector<Token> result;
    for (size_t i = 0; i < tokens.size(); ++i) {
      Token& token = result.emplace_back(tokens[i]);
      if (!token.is("defined")) continue;
      const bool has_parentheses = kind_at(i + 1) == TokenKind::LeftParen && kind_at(i + 3) == TokenKind::RightParen;
      const size_t name = i + (has_parentheses ? 2 : 1);
      if (kind_at(name) != TokenKind::Identifier) {
        diagnostics_.error(token.location, "bad-condition", "'defined' takes the name of a macro");
        return {Token{.kind = TokenKind::Number, .text = "0"}};
      }
      token.kind = TokenKind::Number;
      token.text = macros_.is_defined(tokens[name].text) ? "1" : "0";
      i = name + (has_parentheses ? 1 : 0);
    }
    return result;
  }

  bool starts_with_name(const Token& directive, Tokens rest) {
    if (!rest.empty() && rest[0].kind == TokenKind::Identifier) return true;
    diagnostics_.error(directive.location, "bad-directive",
                       fmt::format("'#{}' takes the name of a macro", directive.text));
    return false;
  }

  void obey(const Token& directive, Tokens rest, File& file) {
    if (directive.is("define")) {
      if (starts_with_name(directive, rest)) macros_.define(rest);
    } else if (directive.is("undef")) {
      if (starts_with_name(directive, rest)) macros_.undefine(rest[0].text);
    } else if (directive.is("include")) {
      include(directive, rest, file);
    } else if (directive.is("pragma")) {
      file.is_once_only |= !rest.empty() && rest[0].is("once");
      if (!rest.empty() && rest[0].is("pack_matrix")) set_packing(rest);
    } else if (directive.is("error")) {
      diagnostics_.error(directive.location, "error-directive", "#error " + join(rest));
    } else if (directive.is("warning")) {
      diagnostics_.warning(directive.location, "warning-directive", "#warning " + join(rest));
    } else if (directive.is("language") || directive.is("lang")) {
      set_language(directive, rest);
    } else if (directive.is("version") || directive.is("extension")) {
      diagnostics_.error(directive.location, "unsupported", "GLSL source is not supported");
    } else if (!directive.is("line")) {
      diagnostics_.error(directive.location, "bad-directive",
                         fmt::format("there is no directive '#{}'", directive.text));
    }
  }

  void set_packing(Tokens pragma) {
    const std::string_view word = pragma.size() == 4 && pragma[1].kind == TokenKind::LeftParen ? pragma[2].text : "";
    if (word == "row_major" || word == "column_major") {
      packing_ = word == "row_major" ? MatrixOrder::Rows : MatrixOrder::Columns;
    } else {
      diagnostics_.error(pragma[0].location, "bad-directive", "'pack_matrix' takes '(row_major)' or '(column_major)'");
    }
  }

  void set_language(const Token& directive, Tokens rest) {
    if (!rest.empty() && rest[0].is("slang")) rest = rest.drop_front();
    if (const auto version = language_version(join(rest))) {
      tree_.language_version = *version;
    } else {
      diagnostics_.error(directive.location, "bad-directive", fmt::format("'{}' is not a version of Slang", join(rest)))
          .help("write '#language slang 2026', for one");
    }
  }

  /// The text between the quotes or angle brackets, or nothing if there are none.
  std::string included_name(Tokens rest) {
    std::vector<Token> expanded;
    if (!rest.empty() && rest[0].kind == TokenKind::Identifier) {
      macros_.expand(rest, expanded);
      rest = expanded;
    }
    const std::string text = join(rest);
    const bool is_quoted = rest.size() == 1 && rest[0].kind == TokenKind::String && text[0] == '"';
    if (!is_quoted && !(text.starts_with('<') && text.ends_with('>'))) return {};
    std::string name = text.substr(1, text.size() - 2);
    std::replace(name.begin(), name.end(), '\\', '/');
    return name;
  }

  File* find_file(const std::string& name, const File& includer) {
    std::vector<fs::path> folders{fs::path(includer.source->path()).parent_path()};
    folders.insert(folders.end(), options_.include_directories.begin(), options_.include_directories.end());
    for (const fs::path& folder : folders) {
      const std::string path = (folder / name).string();
      if (const auto known = files_.find(identity(path)); known != files_.end()) return &known->second;
      if (auto source = read_source_file(path)) return &add_file(*tree_.files.emplace_back(std::move(source)));
    }
    return nullptr;
  }

  void include(const Token& directive, Tokens rest, const File& includer) {
    const std::string name = included_name(rest);
    if (name.empty()) {
      diagnostics_.error(directive.location, "bad-directive", "'#include' takes a file name in quotes");
      return;
    }
    const Location location = rest.front().location.through(rest.back().location);
    File* file = find_file(name, includer);
    if (!file) {
      diagnostics_.error(location, "missing-file", fmt::format("cannot find the file '{}'", name))
          .help("add its folder to the include directories (-I, or include_dirs in Python)");
      return;
    }
    if (file->is_once_only) return;
    if (++include_depth_ > max_include_depth) {
      fail(location, "limit", fmt::format("includes nest more than {} deep", max_include_depth),
           "if a file includes itself, start it with '#pragma once'");
    }
    constexpr size_t cost_of_finding_a_file = 200;
    included_tokens_ += file->tokens.size() + cost_of_finding_a_file;
    if (included_tokens_ > max_included_tokens) {
      fail(location, "limit", fmt::format("the included files hold more than {} tokens", max_included_tokens),
           "start files that are included many times with '#pragma once'");
    }
    process(*file);
    --include_depth_;
  }

  Tree& tree_;
  const Options& options_;
  Diagnostics& diagnostics_;
  Macros macros_;
  std::map<std::string, File> files_;
  std::vector<Token> output_;
  MatrixOrder packing_ = MatrixOrder::Unspecified;
  int include_depth_ = 0;
  size_t included_tokens_ = 0;
};

}  // namespace

std::unique_ptr<SourceFile> read_source_file(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return nullptr;
  std::ifstream stream(path, std::ios::binary);
  if (!stream) return nullptr;
  return std::make_unique<SourceFile>(path, std::string(std::istreambuf_iterator<char>(stream), {}));
}

std::vector<Token> preprocess(Tree& tree, const Options& options, Diagnostics& diagnostics) {
  return Preprocessor(tree, options, diagnostics).run();
}

}  // namespace ombre::syntax
