// Edits a text by tokens, bracketed groups and statements. An edit of bytes seldom gets past the parser.

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <random>
#include <string>
#include <vector>

#include "syntax/lexer.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using ombre::syntax::Token;
using enum ombre::syntax::TokenKind;
using Random = std::minstd_rand;

struct Span {
  size_t start;
  size_t size;
};

/// Slang or IR, which has much the same tokens.
class Text {
 public:
  Text(const uint8_t* data, size_t size)
      : text_(reinterpret_cast<const char*>(data), size), tokens_(ombre::syntax::tokenize(text_)) {}

  const Token& any_token(Random& random) const { return tokens_[random() % tokens_.size()]; }
  std::string_view at(Span span) const { return text_.substr(span.start, span.size); }

  /// Any token, if none that fits turns up soon.
  const Token& token_where(Random& random, const auto& fits) const {
    for (int tries = 0; tries < 50; ++tries) {
      if (const Token& token = any_token(random); fits(token)) return token;
    }
    return any_token(random);
  }

  /// A token, or all that it opens.
  Span phrase(const Token& first) const {
    return through(first, [](const Token&) { return true; });
  }

  /// From the start of a line or a statement to the end of one.
  Span any_statement(Random& random) const {
    auto starts = [&](const Token& token) {
      if (token.starts_line) return true;
      const Token& before = (&token)[-1];
      return before.kind == Semicolon || before.kind == LeftBrace || before.kind == RightBrace;
    };
    return through(token_where(random, starts), [](const Token& last) {
      return last.kind == Semicolon || last.kind == RightBrace || (&last)[1].starts_line;
    });
  }

  std::string with(Span span, std::string_view replacement) const {
    return std::string(text_).replace(span.start, span.size, replacement);
  }

  std::string with_every(const Token& old, std::string_view replacement) const {
    std::string result(text_);
    for (auto token = tokens_.rbegin(); token != tokens_.rend(); ++token) {
      if (token->text == old.text) result.replace(token->location.offset, token->text.size(), replacement);
    }
    return result;
  }

 private:
  Span through(const Token& first, const auto& may_end) const {
    const Token* last = &first;
    for (int depth = 0; last->kind != End; ++last) {
      depth += last->kind == LeftParen || last->kind == LeftBracket || last->kind == LeftBrace;
      depth -= last->kind == RightParen || last->kind == RightBracket || last->kind == RightBrace;
      if (depth <= 0 && may_end(*last)) break;
    }
    return {first.location.offset, last->location.offset + last->text.size() - first.location.offset};
  }

  std::string_view text_;
  std::vector<Token> tokens_;
};

/// From the dictionary that seed.py wrote.
std::string any_word(Random& random) {
  static const std::vector<std::string> words = [] {
    std::vector<std::string> all;
    std::ifstream file("dictionary");
    for (std::string word; file >> std::quoted(word);) all.push_back(word);
    return all;
  }();
  return words.empty() ? "" : words[random() % words.size()];
}

std::string edited(const Text& text, const Text& donor, Random& random) {
  const Token& token = text.any_token(random);
  const Token& operand =
      text.token_where(random, [](const Token& any) { return any.kind == Identifier || any.kind == Number; });
  auto like = [&](const Token& model) {
    auto is_like = [&](const Token& any) { return any.kind == model.kind && any.text != model.text; };
    return std::string(donor.at(donor.phrase(donor.token_where(random, is_like))));
  };
  switch (random() % 10) {
    case 0: return text.with(text.phrase(token), like(token));
    case 1: return text.with(text.phrase(operand), like(operand));
    case 2: return text.with(text.phrase(operand), any_word(random));
    case 3: return text.with({operand.location.offset, 0}, any_word(random) + ' ');
    case 4: return text.with_every(operand, random() % 2 ? any_word(random) : like(operand));
    case 5: return text.with(text.phrase(token), donor.at(donor.phrase(donor.any_token(random))));
    case 6: return text.with(text.phrase(token), "");
    case 7: return text.with(text.any_statement(random), "");
    default:
      return text.with({text.any_statement(random).start, 0},
                       std::string(donor.at(donor.any_statement(random))) + '\n');
  }
}

size_t write_out(const std::string& text, uint8_t* out, size_t max_size) {
  return std::copy_n(text.begin(), std::min(text.size(), max_size), out) - out;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  if (random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  Text text(data, size);
  return write_out(edited(text, text, random), data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t other_size,
                                            uint8_t* out, size_t max_size, unsigned seed) {
  Random random(seed);
  return write_out(edited(Text(data, size), Text(other, other_size), random), out, max_size);
}
