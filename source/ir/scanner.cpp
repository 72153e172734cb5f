#include "ir/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/diagnostics.h"
#include "ir/spelling.h"

namespace ombre::ir {

using spelling::is_digit;
using spelling::is_word_character;

char Scanner::peek() {
  while (offset_ < text_.size() && (text_[offset_] == ' ' || text_[offset_] == '\t' || text_[offset_] == '\r')) {
    ++offset_;
  }
  if (text_.substr(offset_).starts_with("//")) offset_ = std::min(text_.find('\n', offset_), text_.size());
  return offset_ < text_.size() ? text_[offset_] : '\0';
}

std::string_view Scanner::peek_word() {
  peek();
  uint32_t end = offset_;
  while (end < text_.size() && is_word_character(text_[end])) ++end;
  return text_.substr(offset_, end - offset_);
}

Location Scanner::here() {
  uint32_t length = peek_word().size();
  return {file_, offset_, length};
}

bool Scanner::at_end() {
  peek();
  return offset_ == text_.size();
}

bool Scanner::accept(std::string_view token) {
  if (peek() != token.front()) return false;
  bool is_next = is_word_character(token.front()) ? peek_word() == token : text_.substr(offset_).starts_with(token);
  if (is_next) offset_ += token.size();
  return is_next;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("'{}'", token));
}

void Scanner::skip_lines() {
  while (peek() == '\n') ++offset_;
}

void Scanner::skip_braces() {
  expect("{");
  for (size_t depth = 1; depth > 0;) {
    if (at_end()) expected("'}'");
    if (peek() == '"') {
      string();
      continue;
    }
    char c = text_[offset_++];
    depth += (c == '{') - (c == '}');
  }
}

std::string_view Scanner::word() {
  std::string_view next = peek_word();
  if (next.empty()) expected("a word");
  offset_ += next.size();
  return next;
}

std::string_view Scanner::literal() {
  peek();
  uint32_t start = offset_;
  auto continues = [](char c) { return is_word_character(c) || c == '.' || c == '-' || c == '+'; };
  while (offset_ < text_.size() && continues(text_[offset_])) ++offset_;
  if (offset_ == start) expected("a value");
  return text_.substr(start, offset_ - start);
}

int64_t Scanner::integer() {
  Location start = here();
  std::optional<int64_t> value = read_integer(literal());
  if (!value) reject_text(start, "expected a whole number");
  return *value;
}

uint32_t Scanner::count() {
  Location start = here();
  int64_t value = integer();
  if (value < 0 || value > UINT32_MAX) reject_text(start, "this number is out of range");
  return value;
}

std::string Scanner::string() {
  expect("\"");
  std::string result;
  while (offset_ < text_.size() && text_[offset_] != '"' && text_[offset_] != '\n') {
    uint8_t c = text_[offset_++];
    if (c == '\\') {
      std::string_view digits = text_.substr(offset_, 2);
      if (std::from_chars(digits.begin(), digits.end(), c, 16).ptr != digits.begin() + 2) expected("two hex digits");
      offset_ += 2;
    }
    result += static_cast<char>(c);
  }
  expect("\"");
  return result;
}

SpelledName Scanner::name(std::string_view sigil) {
  Location location = here();
  if (!sigil.empty()) expect(sigil);
  std::string name = peek() == '"' ? string() : is_digit(peek()) ? (word(), "") : std::string(word());
  while (text_.substr(offset_).starts_with('.')) {
    ++offset_;
    std::string_view part = word();
    if (!is_digit(part.front())) name += fmt::format(".{}", part);
  }
  location.length = offset_ - location.offset;
  return {location.text(), std::move(name), location};
}

void Scanner::expected(std::string_view what) { reject_text(here(), fmt::format("expected {}", what)); }

std::optional<int64_t> read_integer(std::string_view text) {
  auto read = [&](auto value) -> std::optional<int64_t> {
    auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return static_cast<int64_t>(value);
  };
  return text.starts_with('-') ? read(int64_t{}) : read(uint64_t{});
}

void reject_text(Location location, std::string message) { fail(location, "ir-syntax", std::move(message)); }

}  // namespace ombre::ir
