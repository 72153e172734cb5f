#include <fmt/core.h>

#include "syntax/grammar.h"

#include <unordered_map>

namespace ombre::syntax {

using enum TokenKind;

const Stmt* Parser::parse_statement() {
  const Nesting nesting(*this);
  std::vector<Attribute> attributes;
  Name label;
  parse_attributes(attributes);
  if (at(Identifier) && at(Colon, 1) && !at("default")) {
    label = expect_name("a label");
    advance();
    parse_attributes(attributes);
  }
  Stmt* statement = parse_plain_statement(attributes);
  statement->attributes.insert(statement->attributes.end(), attributes.begin(), attributes.end());
  statement->label = label;
  return statement;
}

void Parser::parse_statement_into(std::vector<const Stmt*>& statements) {
  const size_t start = position_;
  try {
    statements.push_back(parse_statement());
  } catch (const Abandon&) {
    recover(start);
    if (at(End)) throw;
  }
}

/// A declaration takes the attributes for itself.
Stmt* Parser::parse_plain_statement(std::vector<Attribute>& attributes) {
  using Method = Stmt* (Parser::*)();
  static const std::unordered_map<std::string_view, Method> keywords = {
      {"if", &Parser::parse_if},         {"for", &Parser::parse_for},       {"while", &Parser::parse_while},
      {"do", &Parser::parse_do},         {"switch", &Parser::parse_switch}, {"break", &Parser::parse_jump},
      {"continue", &Parser::parse_jump}, {"return", &Parser::parse_jump},   {"discard", &Parser::parse_jump},
      {"throw", &Parser::parse_jump},    {"defer", &Parser::parse_defer}};
  const Token& token = peek();
  if (at(LeftBrace)) return parse_block();
  if (at(Dollar) && peek(1).is("for")) return parse_compile_time_for();
  if (const auto found = keywords.find(token.text); found != keywords.end()) return (this->*found->second)();
  if (at("else"))
    reject(token.location, "syntax", "this 'else' has no 'if'", "put the statements of the 'if' in braces");
  if (at("case") || at("default")) {
    reject(token.location, "syntax", fmt::format("'{}' must stand directly inside a 'switch'", token.text));
  }
  if (at("__target_switch")) return parse_target_switch();
  if (at("__intrinsic_asm")) return parse_intrinsic_asm();
  if (at("__stage_switch")) reject(token.location, "unsupported", "'__stage_switch' is not supported");
  return parse_simple_statement(attributes);
}

BlockStmt* Parser::parse_block() {
  const Scope scope(*this);
  const Token& opening = expect(LeftBrace, "'{'");
  auto* block = tree_.make<BlockStmt>(opening.location);
  while (!at(RightBrace) && !at(End)) parse_statement_into(block->statements);
  block->closing_brace = peek().location;
  expect_closing(RightBrace, opening);
  return block;
}

/// A declaration, an expression or nothing, with its semicolon.
Stmt* Parser::parse_simple_statement(std::vector<Attribute>& attributes) {
  if (at(Semicolon)) return tree_.make<BlockStmt>(advance().location);
  if (at_local_declaration()) {
    auto* statement = tree_.make<DeclStmt>(peek().location);
    parse_declaration(statement->decls, Place::Local, std::exchange(attributes, {}));
    return statement;
  }
  auto* statement = tree_.make<ExprStmt>(peek().location);
  statement->expr = parse_expression();
  expect_semicolon();
  return statement;
}

const Expr* Parser::parse_condition() {
  const Token& opening = expect(LeftParen, "'(' and a condition");
  const Expr* condition = parse_expression();
  expect_closing(RightParen, opening);
  return condition;
}

Stmt* Parser::parse_if() {
  auto* statement = tree_.make<IfStmt>(peek().location);
  while (accept("if")) {
    const Scope scope(*this);
    IfStmt::Arm arm;
    if (at(LeftParen) && peek(1).is("let") && at(Identifier, 2)) {
      const Token& opening = advance();
      advance();
      auto* binding = make_decl<VariableDecl>(expect_name("a name"), {});
      binding->is_let = true;
      expect(Assign, "'='");
      arm.binding = binding;
      arm.condition = parse_expression();
      expect_closing(RightParen, opening);
      declare(binding->name, NameKind::Variable);
    } else {
      arm.condition = parse_condition();
    }
    arm.body = parse_statement();
    statement->arms.push_back(arm);
    if (!accept("else")) return statement;
  }
  statement->otherwise = parse_statement();
  return statement;
}

Stmt* Parser::parse_for() {
  const Scope scope(*this);
  auto* loop = tree_.make<ForStmt>(advance().location);
  const Token& opening = expect(LeftParen, "'('");
  std::vector<Attribute> attributes;
  if (!accept(Semicolon)) loop->initializer = parse_simple_statement(attributes);
  if (!at(Semicolon)) loop->condition = parse_expression();
  expect(Semicolon, "';'");
  if (!at(RightParen)) loop->step = parse_expression();
  expect_closing(RightParen, opening);
  loop->body = parse_statement();
  return loop;
}

/// `$for (i in Range(a, b))` becomes `[ForceUnroll] for (int i = a; i < b; ++i)`.
Stmt* Parser::parse_compile_time_for() {
  const Scope scope(*this);
  advance();
  const Location location = advance().location;
  const Token& opening = expect(LeftParen, "'('");
  const Name name = expect_name("the name of the counter");
  if (!accept("in") || !accept("Range") || !at(LeftParen)) unexpected("'in Range(...)'");
  const Exprs bounds = parse_list(RightParen);
  if (bounds.empty() || bounds.size() > 2) reject(previous().location, "syntax", "'Range' takes one or two bounds");
  expect_closing(RightParen, opening);

  auto* counter = make_decl<VariableDecl>(name, {});
  counter->type = make_name({"int", location});
  counter->initializer = bounds.size() == 2 ? bounds[0] : tree_.make<IntegerLiteral>(location);
  auto* initializer = tree_.make<DeclStmt>(location);
  initializer->decls = {counter};
  auto* condition = tree_.make<BinaryChain>(location);
  condition->first = make_name(name);
  condition->links = {{Operator::Less, location, bounds.back()}};

  auto* loop = tree_.make<ForStmt>(location);
  loop->attributes = {{{"ForceUnroll", location}}};
  loop->initializer = initializer;
  loop->condition = condition;
  loop->step = make_unary(Operator::PreIncrement, make_name(name), location);
  declare(name.text, NameKind::Variable);
  loop->body = parse_statement();
  return loop;
}

Stmt* Parser::parse_while() {
  auto* loop = tree_.make<WhileStmt>(advance().location);
  loop->condition = parse_condition();
  loop->body = parse_statement();
  return loop;
}

Stmt* Parser::parse_do() {
  const Location location = advance().location;
  const Stmt* body = parse_statement();
  if (accept("while")) {
    auto* loop = tree_.make<DoWhileStmt>(location);
    loop->body = body;
    loop->condition = parse_condition();
    expect_semicolon();
    return loop;
  }
  if (!at("catch")) unexpected("'while' or 'catch'");
  auto* statement = tree_.make<CatchStmt>(location);
  statement->body = body;
  while (accept("catch")) {
    const Scope scope(*this);
    CatchStmt::Handler handler;
    if (at(LeftParen)) {
      const Token& opening = advance();
      handler.error = parse_parameter();
      expect_closing(RightParen, opening);
    }
    handler.body = parse_statement();
    statement->handlers.push_back(handler);
  }
  return statement;
}

Stmt* Parser::parse_switch() {
  const Scope scope(*this);
  auto* statement = tree_.make<SwitchStmt>(advance().location);
  statement->selector = parse_condition();
  const Token& opening = expect(LeftBrace, "'{'");
  auto& sections = statement->sections;
  while (!at(RightBrace) && !at(End)) {
    const bool is_label = at("case") || at("default");
    if (sections.empty() || (is_label && !sections.back().statements.empty())) sections.emplace_back();
    if (is_label) {
      const Token& keyword = advance();
      sections.back().labels.push_back({keyword.is("case") ? parse_conditional() : nullptr, keyword.location});
      expect(Colon, "':'");
    } else {
      parse_statement_into(sections.back().statements);
    }
  }
  expect_closing(RightBrace, opening);
  return statement;
}

Stmt* Parser::parse_jump() {
  const Token& keyword = advance();
  Stmt* statement = nullptr;
  if (keyword.is("break")) {
    auto* jump = tree_.make<BreakStmt>(keyword.location);
    if (at(Identifier) && at(Semicolon, 1)) jump->target = expect_name("a label");
    statement = jump;
  } else if (keyword.is("return")) {
    auto* jump = tree_.make<ReturnStmt>(keyword.location);
    if (!at(Semicolon) && !at(RightBrace)) jump->value = parse_expression();
    statement = jump;
  } else if (keyword.is("throw")) {
    auto* jump = tree_.make<ThrowStmt>(keyword.location);
    jump->value = parse_expression();
    statement = jump;
  } else if (keyword.is("continue")) {
    statement = tree_.make<ContinueStmt>(keyword.location);
  } else {
    statement = tree_.make<DiscardStmt>(keyword.location);
  }
  expect_semicolon();
  return statement;
}

Stmt* Parser::parse_defer() {
  auto* statement = tree_.make<DeferStmt>(advance().location);
  statement->body = parse_statement();
  return statement;
}

}  // namespace ombre::syntax
