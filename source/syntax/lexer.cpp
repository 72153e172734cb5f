#include "syntax/lexer.h"

#include <fmt/core.h>

#include <algorithm>

namespace ombre::syntax {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }

struct CodePoint {
  uint32_t value = 0;
  /// Zero for bytes that are not UTF-8.
  size_t size = 0;
};

CodePoint decode_multibyte(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t size = lead > 0xF4 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC2 ? 2 : 0;
  if (size == 0 || size > text.size()) return {};
  uint32_t value = lead & (0x7F >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xC0) != 0x80) return {};
    value = value << 6 | (text[i] & 0x3F);
  }
  return {value, size};
}

/// No-break and zero-width spaces, which text copied from a web page is full of.
bool is_unicode_space(uint32_t c) { return c == 0xA0 || (c >= 0x2000 && c <= 0x200B) || c == 0x3000 || c == 0xFEFF; }
/// Dashes, curly quotes and the signs for times and minus, which would make a confusing name.
bool is_unicode_punctuation(uint32_t c) { return (c >= 0x2010 && c <= 0x202F) || c == 0xD7 || c == 0x2212; }

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t size = is_ascii(text[0]) ? 1 : decode_multibyte(text).size;
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

/// In Shift JIS, Big5 and GBK, the second byte of a character may be that of a backslash.
bool ends_in_backslash(std::string_view line) {
  return line.ends_with('\\') && (line.size() == 1 || is_ascii(line[line.size() - 2]) || is_utf8(line));
}

bool holds_code(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t\\");
  return start != line.npos && !line.substr(start).starts_with("//");
}

/// Whether a line after the first ends in a semicolon.
bool has_statement_line(std::string_view text) {
  for (size_t at = text.find(';', text.find('\n')); at != text.npos; at = text.find(';', at + 1)) {
    const size_t next = text.find_first_not_of(" \t", at + 1);
    if (next == text.npos || is_line_end(text[next])) return true;
  }
  return false;
}

class Lexer {
 public:
  Lexer(std::string_view text, const SourceFile* file, std::vector<Location>* overruns)
      : begin_(text.data()), cursor_(begin_), end_(begin_ + text.size()), file_(file), overruns_(overruns) {}

  std::vector<Token> run() {
    std::vector<Token> tokens;
    tokens.reserve((end_ - begin_) / 4 + 1);
    do {
      Token token;
      token.starts_line = tokens.empty();
      skip_space(token);
      const char* start = cursor_;
      token.kind = scan();
      token.text = {start, static_cast<size_t>(cursor_ - start)};
      token.location = {file_, static_cast<uint32_t>(start - begin_), static_cast<uint32_t>(cursor_ - start)};
      tokens.push_back(token);
    } while (tokens.back().kind != TokenKind::End);
    tokens.back().starts_line = true;
    return tokens;
  }

 private:
  char peek(ptrdiff_t ahead = 0) const { return ahead < end_ - cursor_ ? cursor_[ahead] : '\0'; }
  std::string_view rest() const { return {cursor_, static_cast<size_t>(end_ - cursor_)}; }

  bool take(char c) {
    if (peek() != c) return false;
    ++cursor_;
    return true;
  }

  /// A backslash at the end of a line joins it to the next.
  bool skip_line_splice() {
    if (peek() != '\\' || !is_line_end(peek(1))) return false;
    cursor_ += peek(1) == '\r' && peek(2) == '\n' ? 3 : 2;
    return true;
  }

  std::string_view rest_of_line() const { return {cursor_, std::find_if(cursor_, end_, is_line_end)}; }

  void skip_line_comment() {
    while (true) {
      const std::string_view line = rest_of_line();
      cursor_ += line.size();
      if (cursor_ == end_ || !ends_in_backslash(line)) return;
      const Location backslash = {file_, static_cast<uint32_t>(--cursor_ - begin_), 1};
      skip_line_splice();
      if (overruns_ && holds_code(rest_of_line())) overruns_->push_back(backslash);
    }
  }

  bool skip_comment() {
    if (peek(1) == '/') {
      skip_line_comment();
      return true;
    }
    const size_t close = peek(1) == '*' ? rest().find("*/", 2) : std::string_view::npos;
    if (close == std::string_view::npos) return false;
    const size_t inner = rest().substr(0, close).find("/*", 2);
    if (overruns_ && inner != std::string_view::npos && has_statement_line(rest().substr(0, inner))) {
      overruns_->push_back({file_, static_cast<uint32_t>(cursor_ + inner - begin_), 2});
    }
    cursor_ += close + 2;
    return true;
  }

  bool skip_unicode_space() {
    const CodePoint c = decode_multibyte(rest());
    if (!is_unicode_space(c.value)) return false;
    cursor_ += c.size;
    return true;
  }

  void skip_space(Token& next) {
    for (; cursor_ < end_; next.follows_space = true) {
      const char c = *cursor_;
      if (c == ' ' || c == '\t' || c == '\f' || c == '\v') {
        ++cursor_;
      } else if (is_line_end(c)) {
        ++cursor_;
        next.starts_line = true;
      } else if (!(c == '/' ? skip_comment() : c == '\\' ? skip_line_splice() : !is_ascii(c) && skip_unicode_space())) {
        return;
      }
    }
  }

  /// Takes a run of letters and digits, or one other character that a name may hold.
  bool take_part_of_name() {
    const char* start = cursor_;
    cursor_ = std::find_if_not(start, end_, [](char c) { return is_letter(c) || is_digit(c); });
    if (cursor_ != start) return true;
    if (cursor_ == end_ || is_ascii(*cursor_)) return false;
    const CodePoint c = decode_multibyte(rest());
    if (c.size == 0 || is_unicode_space(c.value) || is_unicode_punctuation(c.value)) return false;
    cursor_ += c.size;
    return true;
  }

  TokenKind scan() {
    if (cursor_ == end_) return TokenKind::End;
    const char c = *cursor_;
    if (is_digit(c) || (c == '.' && is_digit(peek(1)))) return scan_number();
    if (c == '"') return scan_quoted(TokenKind::String);
    if (c == '\'') return scan_quoted(TokenKind::Character);
    if (c == 'R' && peek(1) == '"') return scan_raw_string();
    if (take_part_of_name()) {
      while (take_part_of_name()) {
      }
      return TokenKind::Identifier;
    }
    if (is_ascii(c)) return scan_punctuation();
    cursor_ += std::max<size_t>(decode_multibyte(rest()).size, 1);
    return TokenKind::Invalid;
  }

  /// Whether the dot under the cursor starts a swizzle, as in `1.xxx`, and not a fraction, as in `1.f`.
  bool dot_starts_swizzle() const { return peek(1) == 'x' || peek(1) == 'r'; }

  /// Takes more than a valid number may hold, so that a bad suffix is reported as one.
  TokenKind scan_number() {
    const char exponent = peek() == '0' && (peek(1) | 0x20) == 'x' ? 'p' : 'e';
    bool has_point = false;
    while (true) {
      const char c = peek();
      if ((c | 0x20) == exponent && (peek(1) == '+' || peek(1) == '-')) {
        cursor_ += 2;
      } else if (is_letter(c) || is_digit(c) || (c == '#' && rest().starts_with("#INF"))) {
        ++cursor_;
      } else if (c == '.' && !has_point && !dot_starts_swizzle()) {
        has_point = true;
        ++cursor_;
      } else {
        return TokenKind::Number;
      }
    }
  }

  TokenKind scan_quoted(TokenKind kind) {
    const char quote = *cursor_++;
    while (cursor_ < end_ && !is_line_end(*cursor_)) {
      if (take(quote)) return kind;
      if (!skip_line_splice()) cursor_ += *cursor_ == '\\' && cursor_ + 1 < end_ ? 2 : 1;
    }
    return TokenKind::Invalid;
  }

  TokenKind scan_raw_string() {
    const std::string_view text = rest();
    const size_t open = text.find_first_of("()\" \t\r\n", 2);
    if (open != std::string_view::npos && text[open] == '(') {
      const std::string closer = fmt::format("){}\"", text.substr(2, open - 2));
      const size_t close = text.find(closer, open);
      cursor_ += close == std::string_view::npos ? text.size() : close + closer.size();
      return close == std::string_view::npos ? TokenKind::Invalid : TokenKind::String;
    }
    ++cursor_;
    return TokenKind::Identifier;
  }

  TokenKind or_assignment(TokenKind kind) { return take('=') ? TokenKind::CompoundAssign : kind; }

  TokenKind scan_punctuation() {
    using enum TokenKind;
    switch (*cursor_++) {
      case '(': return LeftParen;
      case ')': return RightParen;
      case '[': return LeftBracket;
      case ']': return RightBracket;
      case '{': return LeftBrace;
      case '}': return RightBrace;
      case ',': return Comma;
      case ';': return Semicolon;
      case '?': return Question;
      case '~': return Tilde;
      case '$': return Dollar;
      case ':': return take(':') ? ColonColon : Colon;
      case '#': return take('#') ? HashHash : Hash;
      case '.': return peek(1) == '.' && take('.') && take('.') ? Ellipsis : Dot;
      case '+': return take('+') ? PlusPlus : or_assignment(Plus);
      case '-': return take('-') ? MinusMinus : take('>') ? Arrow : or_assignment(Minus);
      case '*': return or_assignment(Star);
      case '%': return or_assignment(Percent);
      case '^': return or_assignment(Caret);
      case '&': return take('&') ? AndAnd : or_assignment(Ampersand);
      case '|': return take('|') ? OrOr : or_assignment(Pipe);
      case '!': return take('=') ? BangEqual : Bang;
      case '=': return take('=') ? EqualEqual : take('>') ? FatArrow : Assign;
      case '<': return take('<') ? or_assignment(ShiftLeft) : take('=') ? LessEqual : Less;
      case '>': return take('>') ? or_assignment(ShiftRight) : take('=') ? GreaterEqual : Greater;
      case '/':
        if (peek() != '*') return or_assignment(Slash);
        cursor_ = end_;  // A comment that never closes.
        return Invalid;
      default: return Invalid;
    }
  }

  const char* begin_;
  const char* cursor_;
  const char* end_;
  const SourceFile* file_;
  std::vector<Location>* overruns_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text, const SourceFile* file, std::vector<Location>* overruns) {
  return Lexer(text, file, overruns).run();
}

void report_invalid_token(const Token& token, Diagnostics& diagnostics) {
  const char first = token.text[0];
  const Location start{token.location.file, token.location.offset, 1};
  if (first == '/') {
    diagnostics.error(start, "unclosed-comment", "this comment is never closed").help("end it with '*/'");
  } else if (first == '"' || first == '\'' || first == 'R') {
    diagnostics.error(start, "unclosed-literal", "this literal is never closed").help("add the closing quote");
  } else if (const CodePoint c = decode_multibyte(token.text); c.size != 0) {
    diagnostics.error(token.location, "stray-character", fmt::format("stray '{}' (U+{:04X})", token.text, c.value))
        .help("write the plain ASCII character that it stands for");
  } else if (first > ' ' && first < 0x7F) {
    diagnostics.error(token.location, "stray-character", fmt::format("stray '{}'", first));
  } else {
    const auto byte = static_cast<unsigned char>(first);
    diagnostics.error(token.location, "stray-character", fmt::format("stray byte 0x{:02X}", byte))
        .help("save the file as UTF-8 text");
  }
}

void report_comment_overrun(Location mark, Diagnostics& diagnostics) {
  if (mark.text() == "/*") {
    // Only a warning, as code that is commented out on purpose looks the same.
    diagnostics
        .warning(mark, "nested-comment", "this '/*' is inside an earlier comment, which takes in the code between")
        .help("close that comment with '*/'");
    return;
  }
  diagnostics.error(mark, "continued-comment", "this backslash makes the next line a part of the comment")
      .help("remove it, or start the next line with '//'");
}

bool check_encoding(const SourceFile& file, Diagnostics& diagnostics) {
  using namespace std::string_view_literals;
  const std::string_view text = file.text();
  const bool is_utf32 = text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv);
  const bool alternates_with_zeros = text.size() >= 4 && (text[0] == 0) != (text[1] == 0) &&
                                     (text[0] == 0) == (text[2] == 0) && (text[1] == 0) == (text[3] == 0);
  if (!is_utf32 && !text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF") && !alternates_with_zeros)
    return true;
  Diagnostic& error =
      diagnostics.error({&file, 0, 0}, "encoding", fmt::format("this file is in UTF-{}", is_utf32 ? 32 : 16));
  error.help("save it as UTF-8");
  error.excerpt.clear();
  return false;
}

}  // namespace ombre::syntax
