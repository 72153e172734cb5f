#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "syntax/grammar.h"
#include "syntax/lexer.h"
#include "syntax/literals.h"

namespace ombre::syntax {
namespace {

using enum TokenKind;

/// `is` and `as` bind like `<`.
constexpr int type_test_precedence = 7;

std::optional<Operator> prefix_operator(TokenKind kind) {
  switch (kind) {
    case Plus: return Operator::Plus;
    case Minus: return Operator::Negate;
    case Bang: return Operator::Not;
    case Tilde: return Operator::BitNot;
    case PlusPlus: return Operator::PreIncrement;
    case MinusMinus: return Operator::PreDecrement;
    case Star: return Operator::Dereference;
    case Ampersand: return Operator::AddressOf;
    default: return std::nullopt;
  }
}

/// Keywords that take their operand in parentheses.
std::optional<Keyword> call_keyword(std::string_view word) {
  if (word == "fwd_diff" || word == "__fwd_diff") return Keyword::ForwardDiff;
  if (word == "bwd_diff" || word == "__bwd_diff") return Keyword::BackwardDiff;
  if (word == "sizeof") return Keyword::SizeOf;
  if (word == "alignof") return Keyword::AlignOf;
  if (word == "countof") return Keyword::CountOf;
  return std::nullopt;
}

Operator compound_operator(std::string_view text) {
  return binary_operator(tokenize(text.substr(0, text.size() - 1)).front().kind)->op;
}

}  // namespace

const Expr* Parser::make_unary(Operator op, const Expr* operand, Location location) {
  auto* unary = tree_.make<UnaryExpr>(location);
  unary->op = op;
  unary->operand = operand;
  return unary;
}

const Expr* Parser::make_name(Name name) {
  auto* expr = tree_.make<NameExpr>(name.location);
  expr->name = name.text;
  return expr;
}

const Expr* Parser::parse_expression() {
  const Location start = peek().location;
  const Expr* first = parse_assignment();
  if (!at(Comma)) return first;
  auto* chain = tree_.make<BinaryChain>(start);
  chain->first = first;
  while (at(Comma)) chain->links.push_back({Operator::Comma, advance().location, parse_assignment()});
  chain->location = since(start);
  return chain;
}

/// The operator at the cursor, put together again if it starts with `>`, and how many tokens it takes.
TokenKind Parser::peek_operator(size_t& length) const {
  length = 1;
  if (!at(Greater)) return peek().kind;
  if (angle_closes_) return End;
  while (peek(length - 1).joins_next) ++length;
  if (length == 2) return at(Greater, 1) ? ShiftRight : GreaterEqual;
  return length == 1 ? Greater : CompoundAssign;
}

const Expr* Parser::parse_assignment() {
  const Nesting nesting(*this);
  const Location start = peek().location;
  const Expr* target = parse_conditional();
  size_t length = 0;
  const TokenKind kind = peek_operator(length);
  if (kind != Assign && kind != CompoundAssign) return target;
  auto* assign = tree_.make<AssignExpr>(start);
  assign->is_compound = kind == CompoundAssign;
  if (assign->is_compound) assign->op = length > 1 ? Operator::ShiftRight : compound_operator(peek().text);
  assign->operator_location = peek().location;
  position_ += length;
  assign->target = target;
  assign->value = parse_assignment();
  assign->location = since(start);
  return assign;
}

const Expr* Parser::parse_conditional() {
  const Location start = peek().location;
  const Expr* condition = parse_binary(1);
  if (!accept(Question)) return condition;
  auto* conditional = tree_.make<ConditionalExpr>(start);
  conditional->condition = condition;
  conditional->if_true = parse_expression();
  expect(Colon, "':' and the value for when the condition is false");
  conditional->if_false = parse_assignment();
  conditional->location = since(start);
  return conditional;
}

const Expr* Parser::parse_binary(int least_precedence) {
  const Location start = peek().location;
  const Expr* left = parse_unary();
  BinaryChain* chain = nullptr;
  for (int type_tests = 0;;) {
    if (least_precedence <= type_test_precedence && (at("is") || at("as"))) {
      check_depth(depth_ + 2 * ++type_tests);
      left = parse_type_test(left);
      chain = nullptr;
      continue;
    }
    size_t length = 0;
    const auto next = binary_operator(peek_operator(length));
    if (!next || next->precedence < least_precedence) return left;
    if (!chain) {
      chain = tree_.make<BinaryChain>(start);
      chain->first = std::exchange(left, chain);
    }
    const Location location = peek().location;
    position_ += length;
    const Nesting nesting(*this);
    chain->links.push_back({next->op, location, parse_binary(next->precedence + 1)});
    chain->location = since(start);
  }
}

const Expr* Parser::parse_type_test(const Expr* operand) {
  auto* test = tree_.make<TypeTestExpr>({});
  test->is_cast = advance().is("as");
  test->operand = operand;
  test->type = parse_array_suffixes(parse_named_type());
  test->location = since(operand->location);
  return test;
}

const Expr* Parser::parse_unary() {
  if (const auto op = prefix_operator(peek().kind)) {
    const Nesting nesting(*this);
    const Location start = advance().location;
    const Expr* operand = parse_unary();
    return make_unary(*op, operand, since(start));
  }
  if (at(LeftParen) && at_cast()) return parse_cast();
  const Expr* keyword = at(Identifier) ? parse_prefix_keyword() : nullptr;
  return keyword ? keyword : parse_postfix();
}

/// Null if the word at the cursor is an ordinary name.
const Expr* Parser::parse_prefix_keyword() {
  const bool has_operand = at(Identifier, 1) || at(LeftParen, 1);
  if (!has_operand && !at("no_diff")) return nullptr;
  constexpr std::pair<std::string_view, Keyword> keywords[] = {{"no_diff", Keyword::NoDiff},
                                                               {"try", Keyword::Try},
                                                               {"each", Keyword::Each},
                                                               {"expand", Keyword::Expand},
                                                               {"new", Keyword::New}};
  for (const auto& [word, keyword] : keywords) {
    if (!at(word) || classify(word) != NameKind::Unknown) continue;
    const Nesting nesting(*this);
    auto* expr = tree_.make<KeywordExpr>(advance().location);
    expr->keyword = keyword;
    expr->operand = keyword == Keyword::Expand ? parse_assignment() : parse_unary();
    expr->location = since(expr->location);
    return expr;
  }
  return nullptr;
}

const Expr* Parser::parse_cast() {
  const Nesting nesting(*this);
  const Token& opening = advance();
  auto* cast = tree_.make<CastExpr>({});
  cast->type = parse_type();
  expect_closing(RightParen, opening);
  cast->operand = parse_unary();
  cast->location = since(opening.location);
  return cast;
}

const Expr* Parser::parse_postfix() {
  const int deepest_outside = std::exchange(deepest_, depth_);
  const Expr* expr = parse_primary();
  while (const Expr* longer = parse_suffix(expr)) {
    check_depth(deepest_ + 1);
    expr = longer;
  }
  deepest_ = std::max(deepest_, deepest_outside);
  return expr;
}

/// Null if no postfix operator follows.
const Expr* Parser::parse_suffix(const Expr* base) {
  switch (peek().kind) {
    case Dot:
    case ColonColon: return parse_member(base);
    case Arrow: return parse_member(make_unary(Operator::Dereference, base, base->location));
    case LeftBracket: return parse_index(base);
    case Less: return at_generic_arguments(base) ? parse_generic_arguments(base) : nullptr;
    case PlusPlus: return make_unary(Operator::PostIncrement, base, base->location.through(advance().location));
    case MinusMinus: return make_unary(Operator::PostDecrement, base, base->location.through(advance().location));
    case LeftParen: {
      auto* call = tree_.make<CallExpr>({});
      call->callee = base;
      call->arguments = parse_list(RightParen);
      call->location = since(base->location);
      return call;
    }
    default: return nullptr;
  }
}

const Expr* Parser::parse_member(const Expr* base) {
  auto* member = tree_.make<MemberExpr>({});
  member->base = base;
  advance();
  member->member = at("operator") ? parse_operator_name() : expect_name("the name of a member");
  member->location = since(base->location);
  return member;
}

const Expr* Parser::parse_generic_arguments(const Expr* base) {
  const AngleMode angles(*this, true);
  const Token& opening = advance();
  auto* generic = tree_.make<GenericExpr>({});
  generic->base = base;
  if (!at(Greater)) {
    do generic->arguments.push_back(parse_generic_argument());
    while (accept(Comma));
  }
  expect_closing(Greater, opening);
  generic->location = since(base->location);
  return generic;
}

const Expr* Parser::parse_generic_argument() {
  const Nesting nesting(*this);
  if (is_modifier_word(position_) || at("functype")) return parse_type();
  const size_t after = skip_type(position_);
  const TokenKind next = after == 0 ? End : token_at(after).kind;
  const bool is_pointer = (next == Comma || next == Greater || next == RightParen) && token_at(after - 1).kind == Star;
  return is_pointer ? parse_type() : parse_conditional();
}

const Expr* Parser::parse_index(const Expr* base) {
  auto* index = tree_.make<IndexExpr>({});
  index->base = base;
  index->indices = parse_list(RightBracket);
  index->location = since(base->location);
  return index;
}

/// The cursor is on the opening bracket.
Parser::Exprs Parser::parse_list(TokenKind closing) {
  const AngleMode angles(*this, false);
  const Token& opening = advance();
  Exprs elements;
  if (!at(closing)) {
    do elements.push_back(parse_assignment());
    while (accept(Comma) && !(closing != RightBracket && at(closing)));
  }
  expect_closing(closing, opening);
  return elements;
}

const Expr* Parser::parse_primary() {
  switch (peek().kind) {
    case Identifier: return parse_word();
    case ColonColon: return parse_name();
    case Number:
    case Character:
    case String: return parse_literal();
    case LeftParen: return at_lambda() ? parse_lambda() : parse_parenthesized();
    case LeftBrace: {
      auto* list = tree_.make<InitializerList>(peek().location);
      list->elements = parse_list(RightBrace);
      list->location = since(list->location);
      return list;
    }
    default: unexpected("an expression");
  }
}

const Expr* Parser::parse_word() {
  const Token& token = peek();
  if (accept("this")) return tree_.make<ThisExpr>(token.location);
  if (accept("nullptr")) return tree_.make<NullLiteral>(token.location);
  if (at("none") && classify("none") == NameKind::Unknown) return tree_.make<NoneLiteral>(advance().location);
  if (accept("true") || accept("false")) {
    auto* literal = tree_.make<BoolLiteral>(token.location);
    literal->value = token.is("true");
    return literal;
  }
  if (at("spirv_asm")) reject(token.location, "unsupported", "inline SPIR-V is not supported");
  if (at("__dispatch_kernel")) return parse_kernel_dispatch();
  if (at("operator")) return make_name(parse_operator_name());
  const auto keyword = at(LeftParen, 1) ? call_keyword(token.text) : std::nullopt;
  if (!keyword) return parse_name();

  const AngleMode angles(*this, false);
  advance();
  const Token& opening = advance();
  auto* expr = tree_.make<KeywordExpr>({});
  expr->keyword = *keyword;
  expr->operand = parse_generic_argument();
  if ((keyword == Keyword::SizeOf || keyword == Keyword::AlignOf) && accept(Comma)) expr->layout = parse_type();
  expect_closing(RightParen, opening);
  expr->location = since(token.location);
  return expr;
}

const Expr* Parser::parse_name() {
  auto* name = tree_.make<NameExpr>(peek().location);
  name->packing = peek().packing;
  name->is_global = accept(ColonColon);
  name->name = expect_name("a name").text;
  name->location = since(name->location);
  return name;
}

Name Parser::parse_operator_name() {
  const Location start = advance().location;
  std::string name = "operator";
  const bool is_pair = (at(LeftParen) && at(RightParen, 1)) || (at(LeftBracket) && at(RightBracket, 1)) ||
                       (at(Question) && at(Colon, 1));
  if (is_pair) {
    name += advance().text;
  } else if (peek().kind < Plus && !at(Comma)) {
    unexpected("an operator");
  }
  do name += advance().text;
  while (previous().joins_next);
  return {tree_.keep(std::move(name)), since(start)};
}

const Expr* Parser::parse_literal() {
  if (at(String)) {
    auto* literal = tree_.make<StringLiteral>(peek().location);
    while (at(String)) literal->value += decode_string(advance(), diagnostics_);
    literal->location = since(literal->location);
    return literal;
  }
  // After an operand, a minus sign subtracts.
  const TokenKind before_sign = position_ < 2 ? End : tokens_[position_ - 2].kind;
  const bool is_negated = previous().kind == Minus && before_sign != Number && before_sign != RightParen &&
                          before_sign != RightBracket &&
                          (before_sign != Identifier || tokens_[position_ - 2].is("return"));
  const Token& token = advance();
  const NumberValue number = token.kind == Character
                                 ? NumberValue{ScalarKind::U32, false, decode_character(token, diagnostics_)}
                                 : decode_number(token, is_negated, diagnostics_);
  const auto finish = [&](auto* literal, auto value) {
    literal->value = value;
    literal->type = number.type;
    literal->has_suffix = number.has_suffix;
    return literal;
  };
  if (is_float(number.type)) return finish(tree_.make<FloatLiteral>(token.location), number.real);
  auto* whole = finish(tree_.make<IntegerLiteral>(token.location), number.integer);
  whole->is_decimal = number.is_decimal;
  return whole;
}

const Expr* Parser::parse_parenthesized() {
  const Location start = peek().location;
  if (tree_.language_version < 2026 && !at(RightParen, 1)) {
    const AngleMode angles(*this, false);
    const Token& opening = advance();
    const Expr* inner = parse_expression();
    expect_closing(RightParen, opening);
    return inner;
  }
  Exprs elements = parse_list(RightParen);
  if (elements.size() == 1) return elements[0];
  auto* tuple = tree_.make<TupleExpr>(since(start));
  tuple->elements = std::move(elements);
  return tuple;
}

const Expr* Parser::parse_lambda() {
  const Scope scope(*this);
  const AngleMode angles(*this, false);
  auto* lambda = tree_.make<LambdaExpr>(peek().location);
  lambda->parameters = parse_parameters();
  expect(FatArrow, "'=>'");
  if (at(LeftBrace)) {
    lambda->body = parse_block();
  } else {
    auto* result = tree_.make<ReturnStmt>(peek().location);
    result->value = parse_assignment();
    auto* body = tree_.make<BlockStmt>(result->location);
    body->statements = {result};
    body->closing_brace = previous().location;
    lambda->body = body;
  }
  lambda->location = since(lambda->location);
  return lambda;
}

// Types

const Expr* Parser::parse_type() {
  const Nesting nesting(*this);
  const Expr* first = parse_single_type();
  if (!at(Ampersand)) return first;
  auto* conjunction = tree_.make<BinaryChain>({});
  conjunction->first = first;
  while (at(Ampersand)) conjunction->links.push_back({Operator::BitAnd, advance().location, parse_single_type()});
  conjunction->location = since(first->location);
  return conjunction;
}

const Expr* Parser::parse_single_type() {
  const Location start = peek().location;
  if (is_modifier_word(position_)) {
    auto* modified = tree_.make<ModifiedType>(start);
    parse_modifiers(modified->modifiers);
    modified->type = parse_single_type();
    modified->location = since(start);
    return modified;
  }
  if ((at("each") || at("expand")) && (at(Identifier, 1) || at(LeftParen, 1))) {
    auto* pack = tree_.make<KeywordExpr>(start);
    pack->keyword = advance().is("each") ? Keyword::Each : Keyword::Expand;
    pack->operand = parse_type();
    pack->location = since(start);
    return pack;
  }
  if (at("functype")) return parse_function_type();
  const Expr* type = parse_array_suffixes(parse_named_type());
  for (int depth = depth_; accept(Star); check_depth(++depth)) {
    auto* pointer = tree_.make<PointerType>(since(start));
    pointer->pointee = type;
    type = pointer;
  }
  return type;
}

const Expr* Parser::parse_named_type() {
  const Expr* type = nullptr;
  if (at(LeftParen)) {
    const Token& opening = advance();
    auto* tuple = tree_.make<TupleExpr>({});
    do tuple->elements.push_back(parse_type());
    while (accept(Comma));
    expect_closing(RightParen, opening);
    tuple->location = since(opening.location);
    type = tuple->elements.size() == 1 ? tuple->elements[0] : tuple;
  } else {
    if (!at(Identifier) && !at(ColonColon)) unexpected("a type");
    type = parse_name();
  }
  for (int depth = depth_; at(Less) || at(Dot) || at(ColonColon); check_depth(++depth)) {
    type = at(Less) ? parse_generic_arguments(type) : parse_member(type);
  }
  return type;
}

const Expr* Parser::parse_function_type() {
  auto* type = tree_.make<FunctionType>(advance().location);
  const Token& opening = expect(LeftParen, "'('");
  if (!at(RightParen)) {
    do type->parameters.push_back(parse_type());
    while (accept(Comma));
  }
  expect_closing(RightParen, opening);
  expect(Arrow, "'->' and the result type");
  type->result = parse_type();
  type->location = since(type->location);
  return type;
}

/// The brackets of a type: each one wraps all that comes before it.
const Expr* Parser::parse_array_suffixes(const Expr* element) {
  for (int depth = depth_; at(LeftBracket); check_depth(++depth)) element = parse_index(element);
  return element;
}

}  // namespace ombre::syntax
