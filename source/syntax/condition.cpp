#include "syntax/condition.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>

#include "syntax/literals.h"
#include "syntax/parser.h"

namespace ombre::syntax {
namespace {

struct MalformedCondition {};

/// Arithmetic wraps at 64 bits. `is_live` is false in an operand that short-circuiting skips.
class Evaluator {
 public:
  Evaluator(llvm::ArrayRef<Token> tokens, Location directive, Diagnostics& diagnostics)
      : tokens_(tokens), end_{.location = directive}, diagnostics_(diagnostics) {}

  bool run() {
    const int64_t value = conditional(true);
    if (!tokens_.empty()) reject(peek(), fmt::format("unexpected '{}' in this condition", peek().text));
    return value != 0;
  }

 private:
  const Token& peek() const { return tokens_.empty() ? end_ : tokens_.front(); }

  const Token& take() {
    const Token& token = peek();
    if (!tokens_.empty()) tokens_ = tokens_.drop_front();
    return token;
  }

  [[noreturn]] void reject(const Token& token, std::string message) {
    diagnostics_.error(token.location, "bad-condition", std::move(message));
    throw MalformedCondition();
  }

  void expect(TokenKind kind, char spelling) {
    if (peek().kind != kind) reject(peek(), fmt::format("expected '{}' in this condition", spelling));
    take();
  }

  auto nest() {
    if (++depth_ > max_nesting) reject(peek(), fmt::format("this condition nests more than {} deep", max_nesting));
    return llvm::make_scope_exit([this] { --depth_; });
  }

  int64_t conditional(bool is_live) {
    const auto nested = nest();
    const int64_t condition = binary(1, is_live);
    if (peek().kind != TokenKind::Question) return condition;
    take();
    const int64_t if_true = conditional(is_live && condition != 0);
    expect(TokenKind::Colon, ':');
    const int64_t if_false = conditional(is_live && condition == 0);
    return condition != 0 ? if_true : if_false;
  }

  int64_t binary(int least_precedence, bool is_live) {
    int64_t left = unary(is_live);
    for (auto next = binary_operator(peek().kind); next && next->precedence >= least_precedence;
         next = binary_operator(peek().kind)) {
      const Token& token = take();
      const bool is_decided = next->op == (left != 0 ? Operator::Or : Operator::And);
      const int64_t right = binary(next->precedence + 1, is_live && !is_decided);
      const bool divides_by_zero = right == 0 && (next->op == Operator::Divide || next->op == Operator::Remainder);
      if (divides_by_zero && is_live) reject(token, "this condition divides by zero");
      left = divides_by_zero ? 0 : apply(next->op, left, right);
    }
    return left;
  }

  static int64_t apply(Operator op, int64_t a, int64_t b) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    switch (op) {
      case Operator::Add: return static_cast<int64_t>(x + y);
      case Operator::Subtract: return static_cast<int64_t>(x - y);
      case Operator::Multiply: return static_cast<int64_t>(x * y);
      case Operator::Divide: return b == -1 ? static_cast<int64_t>(0 - x) : a / b;
      case Operator::Remainder: return b == -1 ? 0 : a % b;
      case Operator::ShiftLeft: return static_cast<int64_t>(x << y % 64);
      case Operator::ShiftRight: return a >> y % 64;
      case Operator::BitAnd: return a & b;
      case Operator::BitOr: return a | b;
      case Operator::BitXor: return a ^ b;
      case Operator::And: return a != 0 && b != 0;
      case Operator::Or: return a != 0 || b != 0;
      case Operator::Equal: return a == b;
      case Operator::NotEqual: return a != b;
      case Operator::Less: return a < b;
      case Operator::LessEqual: return a <= b;
      case Operator::Greater: return a > b;
      case Operator::GreaterEqual: return a >= b;
      default: throw InternalError("not a binary operator");
    }
  }

  int64_t unary(bool is_live) {
    const auto nested = nest();
    const Token& token = take();
    switch (token.kind) {
      case TokenKind::Plus: return unary(is_live);
      case TokenKind::Minus: return apply(Operator::Subtract, 0, unary(is_live));
      case TokenKind::Bang: return unary(is_live) == 0;
      case TokenKind::Tilde: return ~unary(is_live);
      case TokenKind::Character: return decode_character(token, diagnostics_);
      case TokenKind::Identifier: return identifier(token, is_live);
      case TokenKind::LeftParen: {
        const int64_t value = conditional(is_live);
        expect(TokenKind::RightParen, ')');
        return value;
      }
      case TokenKind::Number: {
        const NumberValue number = decode_number(token, false, diagnostics_);
        if (is_float(number.type)) reject(token, "a preprocessor condition takes only integers");
        return static_cast<int64_t>(number.integer);
      }
      default: reject(token, "expected an integer in this condition");
    }
  }

  int64_t identifier(const Token& token, bool is_live) {
    if (is_live && !token.is("true") && !token.is("false")) {
      diagnostics_.warning(token.location, "undefined-macro",
                           fmt::format("'{}' is not a macro, so it counts as 0", token.text));
    }
    return token.is("true");
  }

  llvm::ArrayRef<Token> tokens_;
  Token end_;
  Diagnostics& diagnostics_;
  int depth_ = 0;
};

}  // namespace

bool evaluate_condition(llvm::ArrayRef<Token> tokens, Location directive, Diagnostics& diagnostics) {
  try {
    return Evaluator(tokens, directive, diagnostics).run();
  } catch (const MalformedCondition&) {
    return false;
  }
}

}  // namespace ombre::syntax
