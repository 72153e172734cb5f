#include "syntax/token.h"

namespace ombre::syntax {

std::optional<BinaryOperator> binary_operator(TokenKind kind) {
  switch (kind) {
    case TokenKind::OrOr: return {{Operator::Or, 1}};
    case TokenKind::AndAnd: return {{Operator::And, 2}};
    case TokenKind::Pipe: return {{Operator::BitOr, 3}};
    case TokenKind::Caret: return {{Operator::BitXor, 4}};
    case TokenKind::Ampersand: return {{Operator::BitAnd, 5}};
    case TokenKind::EqualEqual: return {{Operator::Equal, 6}};
    case TokenKind::BangEqual: return {{Operator::NotEqual, 6}};
    case TokenKind::Less: return {{Operator::Less, 7}};
    case TokenKind::LessEqual: return {{Operator::LessEqual, 7}};
    case TokenKind::Greater: return {{Operator::Greater, 7}};
    case TokenKind::GreaterEqual: return {{Operator::GreaterEqual, 7}};
    case TokenKind::ShiftLeft: return {{Operator::ShiftLeft, 8}};
    case TokenKind::ShiftRight: return {{Operator::ShiftRight, 8}};
    case TokenKind::Plus: return {{Operator::Add, 9}};
    case TokenKind::Minus: return {{Operator::Subtract, 9}};
    case TokenKind::Star: return {{Operator::Multiply, 10}};
    case TokenKind::Slash: return {{Operator::Divide, 10}};
    case TokenKind::Percent: return {{Operator::Remainder, 10}};
    default: return std::nullopt;
  }
}

}  // namespace ombre::syntax
