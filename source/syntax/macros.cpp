#include "syntax/macros.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "syntax/lexer.h"

namespace ombre::syntax {
namespace {

constexpr int max_argument_depth = 256;
constexpr size_t max_expanded_tokens = 4'000'000;

bool is_builtin(std::string_view name) { return name == "__LINE__" || name == "__FILE__"; }

bool have_same_text(llvm::ArrayRef<Token> a, llvm::ArrayRef<Token> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Token& x, const Token& y) { return x.text == y.text; });
}

}  // namespace

/// The tokens still to be read: the unread parts of the expansions under way, then the rest of the text.
class Macros::Input {
 public:
  explicit Input(llvm::ArrayRef<Token> text) : text_(text) {}

  void push(Macro& macro, std::vector<Token> tokens) {
    macro.is_expanding = true;
    expansions_.push_back({&macro, std::move(tokens)});
  }

  /// Null at the end.
  const Token* peek() {
    for (; !expansions_.empty(); expansions_.pop_back()) {
      const Expansion& top = expansions_.back();
      if (top.next < top.tokens.size()) return &top.tokens[top.next];
      top.macro->is_expanding = false;
    }
    return next_ < text_.size() ? &text_[next_] : nullptr;
  }

  /// Only after peek() gave a token.
  Token take() { return expansions_.empty() ? text_[next_++] : expansions_.back().tokens[expansions_.back().next++]; }

 private:
  struct Expansion {
    Macro* macro;
    std::vector<Token> tokens;
    size_t next = 0;
  };
  llvm::ArrayRef<Token> text_;
  size_t next_ = 0;
  std::vector<Expansion> expansions_;
};

bool Macros::is_defined(std::string_view name) const { return macros_.contains(name) || is_builtin(name); }

void Macros::define(llvm::ArrayRef<Token> definition) {
  const Token& name = definition.front();
  Macro macro{.location = name.location};
  llvm::ArrayRef<Token> rest = definition.drop_front();
  macro.takes_arguments = !rest.empty() && rest[0].kind == TokenKind::LeftParen && !rest[0].follows_space;
  if (macro.takes_arguments && !read_parameters(rest, macro)) {
    diagnostics_.error(rest.empty() ? name.location : rest[0].location, "bad-macro",
                       fmt::format("the parameters of '{}' must be names between commas", name.text));
    return;
  }
  if (!rest.empty() && (rest.front().kind == TokenKind::HashHash || rest.back().kind == TokenKind::HashHash)) {
    diagnostics_.error(name.location, "bad-macro", "'##' needs a token on each side");
    return;
  }
  macro.body = rest.vec();
  check_redefinition(name, rest);
  macros_[name.text] = std::move(macro);
  initials_.set(static_cast<unsigned char>(name.text[0]));
}

void Macros::protect(std::string_view name) {
  const auto found = macros_.find(name.substr(0, name.find('(')));
  if (found != macros_.end()) protected_[found->first] = found->second.body;
}

void Macros::check_redefinition(const Token& name, llvm::ArrayRef<Token> body) {
  const auto is_flag = [](llvm::ArrayRef<Token> text) {
    return text.empty() || (text.size() == 1 && text[0].text == "1");
  };
  const std::string fix = fmt::format("to give it a default, put the definition inside '#ifndef {}'", name.text);
  const auto old = macros_.find(name.text);
  const auto given = protected_.find(name.text);
  if (given != protected_.end()) {
    if (have_same_text(given->second, body) || (is_flag(given->second) && is_flag(body))) return;
    const std::string message = fmt::format("this overrides the value that the caller gave to '{}'", name.text);
    const bool is_meant = old == macros_.end();  // after an `#undef`
    (is_meant ? diagnostics_.warning(name.location, "macro-overridden", message)
              : diagnostics_.error(name.location, "macro-overridden", message))
        .help(fix);
  } else if (old != macros_.end() && !have_same_text(old->second.body, body)) {
    Diagnostic& warning =
        diagnostics_.warning(name.location, "macro-redefined", fmt::format("this redefines the macro '{}'", name.text));
    if (old->second.location) warning.note(old->second.location, "it was defined here");
    warning.help(fix);
  }
}

bool Macros::read_parameters(llvm::ArrayRef<Token>& tokens, Macro& macro) {
  const auto take = [&](TokenKind kind) {
    if (tokens.empty() || tokens[0].kind != kind) return false;
    tokens = tokens.drop_front();
    return true;
  };
  take(TokenKind::LeftParen);
  if (take(TokenKind::RightParen)) return true;
  do {
    if (tokens.empty()) return false;
    const std::string_view name = tokens[0].text;
    const bool is_named = take(TokenKind::Identifier);
    macro.is_variadic = take(TokenKind::Ellipsis);
    if (!is_named && !macro.is_variadic) return false;
    macro.parameters.push_back(is_named ? name : "__VA_ARGS__");
  } while (!macro.is_variadic && take(TokenKind::Comma));
  return take(TokenKind::RightParen);
}

void Macros::expand(llvm::ArrayRef<Token> tokens, std::vector<Token>& output) {
  Input input(tokens);
  while (input.peek()) {
    Token token = input.take();
    if (token.kind != TokenKind::Identifier || token.is_frozen) {
      output.push_back(token);
      continue;
    }
    const auto found = initials_[static_cast<unsigned char>(token.text[0])] ? macros_.find(token.text) : macros_.end();
    if (found == macros_.end()) {
      output.push_back(token.text[0] == '_' && is_builtin(token.text) ? expand_builtin(token) : token);
      continue;
    }
    Macro& macro = found->second;
    token.is_frozen = macro.is_expanding;
    if (token.is_frozen || (macro.takes_arguments && !(input.peek() && input.peek()->kind == TokenKind::LeftParen))) {
      output.push_back(token);
      continue;
    }
    Arguments arguments;
    if (!macro.takes_arguments || read_arguments(input, macro, token, arguments)) {
      input.push(macro, substitute(macro, token, arguments));
    }
  }
}

Token Macros::expand_builtin(Token token) {
  const SourceFile* file = token.location.file;
  if (token.text == "__FILE__") {
    token.kind = TokenKind::String;
    token.text = tree_.keep(fmt::format("R\"path({})path\"", file ? file->path() : ""));
  } else {
    token.kind = TokenKind::Number;
    token.text = tree_.keep(std::to_string(file ? file->position(token.location.offset).line : 0));
  }
  return token;
}

bool Macros::read_arguments(Input& input, const Macro& macro, const Token& name, Arguments& arguments) {
  input.take();
  arguments.emplace_back();
  for (int depth = 1;;) {
    if (!input.peek()) {
      diagnostics_.error(name.location, "bad-macro-call", fmt::format("the arguments of '{}' never end", name.text))
          .help("add the missing ')'");
      return false;
    }
    const Token token = input.take();
    count_tokens(1, name);
    depth += (token.kind == TokenKind::LeftParen) - (token.kind == TokenKind::RightParen);
    if (depth == 0) break;
    const bool takes_the_rest = macro.is_variadic && arguments.size() == macro.parameters.size();
    if (token.kind == TokenKind::Comma && depth == 1 && !takes_the_rest) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(token);
    }
  }
  if (macro.parameters.empty() && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
  if (macro.is_variadic && arguments.size() + 1 == macro.parameters.size()) arguments.emplace_back();
  if (arguments.size() == macro.parameters.size()) return true;
  diagnostics_
      .error(name.location, "bad-macro-call",
             fmt::format("'{}' takes {} arguments, not {}", name.text, macro.parameters.size(), arguments.size()))
      .note(macro.location, "it is defined here");
  return false;
}

std::vector<Token> Macros::substitute(const Macro& macro, const Token& name, const Arguments& arguments) {
  if (++depth_ > max_argument_depth) {
    fail(name.location, "limit", fmt::format("macro calls nest more than {} deep", max_argument_depth));
  }
  const std::vector<Token>& body = macro.body;
  const auto kind_at = [&](size_t i) { return i < body.size() ? body[i].kind : TokenKind::End; };
  const auto argument_at = [&](size_t i) -> const std::vector<Token>* {
    if (kind_at(i) != TokenKind::Identifier) return nullptr;
    const auto found = std::find(macro.parameters.begin(), macro.parameters.end(), body[i].text);
    return found == macro.parameters.end() ? nullptr : &arguments[found - macro.parameters.begin()];
  };

  std::vector<Token> output;
  bool left_is_empty = true;
  for (size_t i = 0; i < body.size(); ++i) {
    const bool is_pasted = kind_at(i) == TokenKind::HashHash;
    i += is_pasted ? 1 : 0;
    const bool follows_space = i == 0 ? name.follows_space : body[i].follows_space;
    std::vector<Token> piece;
    if (kind_at(i) == TokenKind::Hash && argument_at(i + 1)) {
      piece = {quote(*argument_at(++i), name.location)};
    } else if (const auto* argument = argument_at(i); !argument) {
      piece = {body[i]};
      piece[0].location = name.location;
    } else if (is_pasted || kind_at(i + 1) == TokenKind::HashHash) {
      piece = *argument;
    } else {
      expand(*argument, piece);
    }
    count_tokens(piece.size() + 1, name);
    if (!piece.empty()) piece[0].follows_space = follows_space;

    const bool joins = is_pasted && !left_is_empty;
    // `, ## __VA_ARGS__` drops the comma when there is no argument, and otherwise pastes nothing.
    const bool is_optional_comma =
        joins && macro.is_variadic && argument_at(i) == &arguments.back() && output.back().kind == TokenKind::Comma;
    if (is_optional_comma && piece.empty()) output.pop_back();
    const bool pastes = joins && !is_optional_comma && !piece.empty();
    if (pastes) paste(output, piece[0]);
    output.insert(output.end(), piece.begin() + (pastes ? 1 : 0), piece.end());
    left_is_empty = piece.empty() && (!joins || is_optional_comma);
  }
  --depth_;
  return output;
}

void Macros::paste(std::vector<Token>& output, const Token& right) {
  const Token left = output.back();
  const std::string_view text = tree_.keep(fmt::format("{}{}", left.text, right.text));
  count_tokens(text.size(), left);
  std::vector<Token> tokens = tokenize(text);
  tokens.pop_back();
  if (tokens.empty()) return output.push_back(right);
  output.pop_back();
  tokens[0].follows_space = left.follows_space;
  for (Token& token : tokens) {
    token.location = left.location;
    token.starts_line = false;
    output.push_back(token);
  }
}

Token Macros::quote(llvm::ArrayRef<Token> tokens, Location location) {
  std::string text = "\"";
  for (const Token& token : tokens) {
    if (token.follows_space && &token != tokens.begin()) text += ' ';
    for (const char c : token.text) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
  }
  Token result{.kind = TokenKind::String, .text = tree_.keep(text + '"'), .location = location};
  count_tokens(text.size(), result);
  return result;
}

void Macros::count_tokens(size_t count, const Token& name) {
  token_count_ += count;
  if (token_count_ > max_expanded_tokens) {
    fail(name.location, "limit", fmt::format("macros expand to more than {} tokens", max_expanded_tokens));
  }
}

}  // namespace ombre::syntax
