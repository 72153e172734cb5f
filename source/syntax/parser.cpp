#include "syntax/parser.h"

#include <fmt/core.h>

#include <algorithm>

#include "syntax/grammar.h"
#include "syntax/lexer.h"
#include "syntax/preprocessor.h"

namespace ombre::syntax {
namespace {

using enum TokenKind;

/// `float`, `uint16_t`, `half3x3` and so on.
bool is_builtin_type_name(std::string_view name) {
  for (const std::string_view scalar : {"float", "int", "uint", "half", "double", "bool"}) {
    if (name.starts_with(scalar))
      return name.find_first_not_of("0123456789x_t", scalar.size()) == std::string_view::npos;
  }
  return name == "vector" || name == "matrix" || name == "This" || name == "void";
}

/// Cuts `>>`, `>=` and `>>=` into single characters.
void append_split(const Token& token, std::vector<Token>& tokens) {
  for (size_t i = 0; i < token.text.size(); ++i) {
    Token& part = tokens.emplace_back(token);
    part.kind = token.text[i] == '>' ? Greater : Assign;
    part.text = token.text.substr(i, 1);
    part.joins_next = i + 1 < token.text.size();
  }
}

std::vector<uint32_t> match_brackets(const std::vector<Token>& tokens) {
  std::vector<uint32_t> after_closing(tokens.size());
  std::vector<uint32_t> open;
  for (uint32_t i = 0; i < tokens.size(); ++i) {
    const TokenKind kind = tokens[i].kind;
    if (kind == LeftParen || kind == LeftBracket) {
      open.push_back(i);
    } else if ((kind == RightParen || kind == RightBracket) && !open.empty()) {
      after_closing[open.back()] = i + 1;
      open.pop_back();
    }
  }
  return after_closing;
}

}  // namespace

Parser::Parser(Tree& tree, const std::vector<Token>& tokens, Diagnostics& diagnostics)
    : tree_(tree), diagnostics_(diagnostics) {
  token_storage_.reserve(tokens.size() + tokens.size() / 16);
  for (const Token& token : tokens) {
    if (token.kind == ShiftRight || token.kind == GreaterEqual ||
        (token.kind == CompoundAssign && token.text[0] == '>')) {
      append_split(token, token_storage_);
    } else {
      token_storage_.push_back(token);
    }
  }
  tokens_ = token_storage_.data();
  end_ = token_storage_.size() - 1;
  after_closing_ = match_brackets(token_storage_);
}

void Parser::parse_file() {
  parse_declarations(tree_.decls, Place::Global);
  while (!at(End)) {
    diagnostics_.error(advance().location, "syntax", "this '}' closes nothing").help("remove it");
    parse_declarations(tree_.decls, Place::Global);
  }
}

void Parser::parse_lone_expression() {
  try {
    const Expr* expression = parse_assignment();
    if (!at(End)) unexpected("the end");
    tree_.expression = expression;
  } catch (const Abandon&) {
    tree_.expression = nullptr;
  }
}

// Tokens and errors

Parser::Nesting::Nesting(Parser& parser) : parser_(parser) { parser.check_depth(++parser.depth_); }

void Parser::check_depth(int depth) {
  deepest_ = std::max(deepest_, depth);
  if (depth <= max_nesting) return;
  diagnostics_.error(peek().location, "limit", fmt::format("the code nests more than {} deep here", max_nesting))
      .help("move some of it into variables or functions");
  diagnostics_.throw_if_errors();
}

const Token& Parser::advance() { return position_ < end_ ? tokens_[position_++] : tokens_[end_]; }

bool Parser::accept(TokenKind kind) {
  if (!at(kind)) return false;
  advance();
  return true;
}

bool Parser::accept(std::string_view word) { return at(word) && accept(Identifier); }

const Token& Parser::expect(TokenKind kind, std::string_view what) {
  if (!at(kind)) unexpected(what);
  return advance();
}

void Parser::expect_closing(TokenKind kind, const Token& opening) {
  if (accept(kind)) return;
  if (at(Invalid)) unexpected({});
  const char closing = kind == RightParen ? ')' : kind == RightBracket ? ']' : kind == RightBrace ? '}' : '>';
  report_unexpected(fmt::format("'{}'", closing))
      .note(opening.location, fmt::format("to close this '{}'", opening.text));
  throw Abandon();
}

void Parser::expect_semicolon() {
  if (accept(Semicolon)) return;
  if (at(Invalid)) unexpected({});
  Diagnostic& error = report_unexpected("';'");
  if (!peek().starts_line && !at(RightBrace)) throw Abandon();
  // The statement is most likely complete, so carry on as if the semicolon were there.
  if (peek().starts_line) error.note(previous().location, "the statement ends here");
  error.help(fmt::format("add ';' after '{}'", previous().text));
}

Name Parser::expect_name(std::string_view what) {
  const Token& token = expect(Identifier, what);
  return {token.text, token.location};
}

Diagnostic& Parser::report_unexpected(std::string_view what) {
  if (at(End)) {
    return diagnostics_.error(previous().location, "syntax", fmt::format("expected {}, but the file ends", what));
  }
  return diagnostics_.error(peek().location, "syntax", fmt::format("expected {}, but found '{}'", what, peek().text));
}

void Parser::unexpected(std::string_view what) {
  if (at(Invalid)) {
    report_invalid_token(peek(), diagnostics_);
  } else {
    report_unexpected(what);
  }
  throw Abandon();
}

void Parser::reject(Location location, std::string_view code, std::string message, std::string fix) {
  diagnostics_.error(location, code, std::move(message)).help(std::move(fix));
  throw Abandon();
}

/// Skips to the end of the statement or declaration that began at `start`.
void Parser::recover(size_t start) {
  int braces = 0;
  size_t earliest_end = position_;
  for (size_t i = start; i < position_; ++i) {
    braces += (tokens_[i].kind == LeftBrace) - (tokens_[i].kind == RightBrace);
    if (tokens_[i].is("for")) earliest_end = std::max(earliest_end, skip_brackets(i + 1));
  }
  while (!at(End) && !(at(RightBrace) && braces <= 0)) {
    const Token& token = advance();
    braces += (token.kind == LeftBrace) - (token.kind == RightBrace);
    if (braces > 0 || position_ < earliest_end || at("else")) continue;
    // An unclosed literal swallows the rest of its line, semicolon and all.
    if (token.kind == Semicolon || token.kind == RightBrace || (token.kind == Invalid && peek().starts_line)) break;
  }
}

// Look-ahead

Parser::Scope::~Scope() {
  for (auto& shadowed = parser_.shadowed_; shadowed.size() > size_; shadowed.pop_back()) {
    parser_.names_[shadowed.back().first] = shadowed.back().second;
  }
}

void Parser::declare(std::string_view name, NameKind kind) {
  NameKind& current = names_[name];
  shadowed_.emplace_back(name, current);
  current = kind;
}

Parser::NameKind Parser::classify(std::string_view name) const {
  const auto found = names_.find(name);
  if (found != names_.end() && found->second != NameKind::Unknown) return found->second;
  return is_builtin_type_name(name) ? NameKind::Type : NameKind::Unknown;
}

size_t Parser::skip_brackets(size_t index) const { return index < end_ ? after_closing_[index] : 0; }

size_t Parser::skip_generic_arguments(size_t index) const {
  for (int depth = 0; depth <= max_nesting;) {
    switch (token_at(index).kind) {
      case Less: ++depth; break;
      case Greater:
        if (--depth == 0) return index + 1;
        break;
      case LeftParen:
      case LeftBracket:
        index = skip_brackets(index);
        if (index == 0) return 0;
        continue;
      case Identifier:
      case Number:
      case Character:
      case String:
      case Comma:
      case Dot:
      case ColonColon:
      case Arrow:
      case Plus:
      case Minus:
      case Star:
      case Slash:
      case Percent:
      case Ampersand:
      case Pipe:
      case Caret:
      case Tilde:
      case Bang:
      case ShiftLeft:
      case EqualEqual:
      case BangEqual: break;
      default: return 0;
    }
    ++index;
  }
  return 0;
}

size_t Parser::skip_type(size_t index) const {
  if (token_at(index).kind != ColonColon) --index;
  do {
    if (token_at(++index).kind != Identifier) return 0;
    if (token_at(++index).kind == Less) index = skip_generic_arguments(index);
    if (index == 0) return 0;
  } while (token_at(index).kind == Dot || token_at(index).kind == ColonColon);
  while (index != 0 && (token_at(index).kind == LeftBracket || token_at(index).kind == Star)) {
    index = token_at(index).kind == Star ? index + 1 : skip_brackets(index);
  }
  return index;
}

size_t Parser::skip_modifier_words(size_t index) const {
  while (is_modifier_word(index)) ++index;
  return index;
}

bool Parser::at_generic_arguments(const Expr* base) const {
  const auto* name = llvm::dyn_cast<NameExpr>(base);
  if (!name && !llvm::isa<MemberExpr>(base)) return false;
  const NameKind kind = name ? classify(name->name) : NameKind::Unknown;
  if (kind == NameKind::Variable) return false;
  if (kind == NameKind::Type) return true;
  const size_t after = skip_generic_arguments(position_);
  if (after == 0) return false;
  switch (token_at(after).kind) {
    case LeftParen:
    case RightParen:
    case LeftBracket:
    case RightBracket:
    case RightBrace:
    case Dot:
    case ColonColon:
    case Comma:
    case Semicolon:
    case Colon:
    case Question:
    case EqualEqual:
    case BangEqual:
    case AndAnd:
    case OrOr:
    case Ampersand:
    case Star:
    case End: return true;
    case Greater: return angle_closes_;
    case Identifier: return token_at(after).is("is") || token_at(after).is("as");
    default: return false;
  }
}

bool Parser::at_cast() const {
  const size_t first = skip_modifier_words(position_ + 1);
  const size_t closing = skip_type(first);
  if (closing == 0 || token_at(closing).kind != RightParen) return false;
  const Token& next = token_at(closing + 1);
  const NameKind kind = classify(token_at(first).text);
  switch (next.kind) {
    case Identifier: return !next.is("is") && !next.is("as");
    case Number:
    case Character:
    case String:
    case Bang:
    case Tilde:
    case LeftBrace: return true;
    case LeftParen: return kind == NameKind::Type || kind == NameKind::Unknown;
    case Ampersand:
    case Star:
      // `(I) & J` joins interfaces, so this is a cast only if the type is a pointer's.
      return token_at(closing - 1).kind == Star || token_at(first).is("Ptr") ||
             (next.kind == Star && kind == NameKind::Type && closing == first + 1);
    case Plus:
    case Minus:
    case PlusPlus:
    case MinusMinus: {
      // `(Type.member) - 1` subtracts, unless the member is a type too.
      const Token& last = token_at(closing - 1);
      if (last.kind != Identifier) return kind == NameKind::Type && (last.kind == Greater || closing == first + 1);
      return classify(last.text) == NameKind::Type || last.is("Differential");
    }
    default: return false;
  }
}

bool Parser::at_lambda() const {
  const size_t after = skip_brackets(position_);
  return after != 0 && token_at(after).kind == FatArrow;
}

bool Parser::at_local_declaration() const {
  if (at_declaration_keyword()) return true;
  const size_t first = skip_modifier_words(position_);
  const Token& word = token_at(first);
  if (first != position_ && !at("no_diff")) return true;
  if (word.is("try") || word.is("expand") || word.is("new")) return false;
  const size_t after = skip_type(first);
  if (after == 0 || token_at(after).kind != Identifier || token_at(after).is("is") || token_at(after).is("as"))
    return false;
  // A variable may share its name with a type, but `a * b` and `a[i] b` on two lines declare nothing.
  return classify(word.text) != NameKind::Variable ||
         (token_at(after - 1).kind != Star && !token_at(after).starts_line);
}

std::unique_ptr<Tree> parse(std::unique_ptr<SourceFile> file, const Options& options, Diagnostics& diagnostics) {
  auto tree = std::make_unique<Tree>();
  tree->language_version = options.language_version;
  tree->files.push_back(std::move(file));
  Parser(*tree, preprocess(*tree, options, diagnostics), diagnostics).parse_file();
  return tree;
}

std::unique_ptr<Tree> parse_expression(std::string text, Diagnostics& diagnostics) {
  auto tree = std::make_unique<Tree>();
  const SourceFile& file = *tree->files.emplace_back(std::make_unique<SourceFile>("<name>", std::move(text)));
  Parser(*tree, tokenize(file.text(), &file), diagnostics).parse_lone_expression();
  return tree;
}

}  // namespace ombre::syntax
