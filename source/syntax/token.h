#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/source_file.h"
#include "syntax/tree.h"

namespace ombre::syntax {

enum class TokenKind : uint8_t {
  End,
  /// Slang reserves almost no word, so a keyword is an identifier too.
  Identifier,
  Number,
  String,
  Character,
  /// A stray byte or an unclosed literal. It is an error only if it survives preprocessing.
  Invalid,
  LeftParen,
  RightParen,
  LeftBracket,
  RightBracket,
  LeftBrace,
  RightBrace,
  Comma,
  Semicolon,
  Colon,
  ColonColon,
  Dot,
  Ellipsis,
  Question,
  Arrow,
  FatArrow,
  Hash,
  HashHash,
  Dollar,
  Plus,
  Minus,
  Star,
  Slash,
  Percent,
  Ampersand,
  Pipe,
  Caret,
  Tilde,
  Bang,
  AndAnd,
  OrOr,
  PlusPlus,
  MinusMinus,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  EqualEqual,
  BangEqual,
  ShiftLeft,
  ShiftRight,
  Assign,
  /// `+=` and its like.
  CompoundAssign,
};

struct Token {
  bool is(std::string_view word) const { return kind == TokenKind::Identifier && text == word; }

  TokenKind kind = TokenKind::End;
  bool starts_line = false;
  bool follows_space = false;
  /// It named a macro inside that macro's own expansion, so it is never expanded.
  bool is_frozen = false;
  /// It is a `>` cut from the front of a longer operator, in case it closes generic arguments.
  bool joins_next = false;
  /// What the last `#pragma pack_matrix` before it says.
  MatrixOrder packing = MatrixOrder::Unspecified;
  std::string_view text;
  /// A token from a macro's body lies where the macro was used.
  Location location;
};

struct BinaryOperator {
  Operator op;
  /// Higher binds tighter; `||` is 1.
  int precedence;
};

std::optional<BinaryOperator> binary_operator(TokenKind kind);

}  // namespace ombre::syntax
