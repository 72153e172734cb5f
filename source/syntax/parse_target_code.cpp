// Slang's syntax for code that depends on the target. Each form becomes calls to the prelude, which lowering gives a
// meaning, so the checker needs to know none of them.
#include "syntax/grammar.h"

namespace ombre::syntax {

using enum TokenKind;

namespace {

bool is_ombre_target(std::string_view name) {
  return name == "cuda" || name == "cpp" || name == "hlsl" || name == "spirv" || name == "default";
}

}  // namespace

const Expr* Parser::make_call(Name function, Exprs arguments) {
  auto* call = tree_.make<CallExpr>(function.location);
  call->callee = make_name(function);
  call->arguments = std::move(arguments);
  return call;
}

Stmt* Parser::make_intrinsic_asm(const Expr* text, Location location) {
  auto* statement = tree_.make<ExprStmt>(location);
  statement->expr = make_call({"__intrinsic_asm", location}, {text});
  return statement;
}

Stmt* Parser::parse_intrinsic_asm() {
  const Location start = advance().location;
  if (!at(String)) unexpected("the code in quotes");
  const Expr* text = parse_literal();
  if (at(Comma)) reject(peek().location, "unsupported", "'__intrinsic_asm' with a list of arguments is not supported");
  expect_semicolon();
  return make_intrinsic_asm(text, since(start));
}

/// Gives `if (__isTargetCase("cuda;hlsl cpp", 0)) ... else ...`, in a `switch` that a `break` can leave.
Stmt* Parser::choose_by_target(const std::vector<TargetCase>& cases, Location location) {
  auto* names = tree_.make<StringLiteral>(location);
  auto* choice = tree_.make<IfStmt>(location);
  for (const auto& [targets, body] : cases) {
    names->value += (choice->arms.empty() ? "" : ";") + targets;
    auto* number = tree_.make<IntegerLiteral>(location);
    number->value = choice->arms.size();
    choice->arms.push_back({.condition = make_call({"__isTargetCase", location}, {names, number}), .body = body});
  }
  // It is never taken, as a target with no case is an error, but it shows that the function returns.
  choice->otherwise = cases.back().second;
  auto* outer = tree_.make<SwitchStmt>(location);
  outer->selector = tree_.make<IntegerLiteral>(location);
  outer->sections = {{.labels = {{nullptr, location}}, .statements = {choice}}};
  return outer;
}

/// None for a case that ombre can never take, which may hold what it cannot parse.
std::optional<Parser::TargetCase> Parser::parse_target_case() {
  const auto at_label = [&](size_t index) { return token_at(index).is("case") || token_at(index).is("default"); };
  if (!at_label(position_)) unexpected("'case' or 'default'");
  std::string targets;
  while (at_label(position_)) {
    accept("case");
    const std::string_view name = expect(Identifier, "the name of a target").text;
    if (is_ombre_target(name)) targets += (targets.empty() ? "" : " ") + std::string(name);
    expect(Colon, "':'");
  }
  size_t end = position_;
  for (int depth = 0; token_at(end).kind != End; ++end) {
    if (depth == 0 && (at_label(end) || token_at(end).kind == RightBrace)) break;
    depth += (token_at(end).kind == LeftBrace) - (token_at(end).kind == RightBrace);
    if (token_at(end).is("spirv_asm")) targets.clear();
  }
  if (targets.empty()) {
    while (position_ < end) advance();
    return std::nullopt;
  }
  const Scope scope(*this);
  auto* block = tree_.make<BlockStmt>(peek().location);
  while (position_ < end) parse_statement_into(block->statements);
  return TargetCase{targets, block};
}

Stmt* Parser::parse_target_switch() {
  const Location location = advance().location;
  const Token& opening = expect(LeftBrace, "'{'");
  std::vector<TargetCase> cases;
  while (!at(RightBrace) && !at(End)) {
    if (std::optional<TargetCase> found = parse_target_case()) cases.push_back(*found);
  }
  expect_closing(RightBrace, opening);
  if (cases.empty()) cases.emplace_back("none", make_intrinsic_asm(tree_.make<StringLiteral>(location), location));
  return choose_by_target(cases, location);
}

/// `__target_intrinsic(cuda, "code")` is an older way to write a case of a `__target_switch`.
const BlockStmt* Parser::with_target_intrinsics(const FunctionDecl& function) {
  std::vector<TargetCase> cases;
  for (const Attribute& attribute : function.modifiers.attributes) {
    if (attribute.name.text != "__target_intrinsic" || attribute.arguments.size() != 2) continue;
    const auto* target = llvm::dyn_cast<NameExpr>(attribute.arguments[0]);
    if (!target || !llvm::isa<StringLiteral>(attribute.arguments[1])) continue;
    cases.emplace_back(target->name, make_intrinsic_asm(attribute.arguments[1], attribute.name.location));
  }
  if (cases.empty()) return function.body;
  if (function.body) cases.emplace_back("default", function.body);
  auto* body = tree_.make<BlockStmt>(function.location);
  body->statements = {choose_by_target(cases, function.location)};
  body->closing_brace = function.location;
  return body;
}

/// `__dispatch_kernel(k, grid, block)(x)` becomes `(__setLaunchSize(grid, block), k(x))`.
const Expr* Parser::parse_kernel_dispatch() {
  const Location start = advance().location;
  if (!at(LeftParen)) unexpected("'('");
  const Exprs head = parse_list(RightParen);
  if (head.size() != 3)
    reject(since(start), "syntax", "'__dispatch_kernel' takes a kernel, the size of the grid and the size of a block");
  if (!at(LeftParen)) unexpected("'(' and the kernel's arguments");
  auto* call = tree_.make<CallExpr>({});
  call->callee = head[0];
  call->arguments = parse_list(RightParen);
  call->location = since(start);
  auto* both = tree_.make<BinaryChain>(call->location);
  both->first = make_call({"__setLaunchSize", start}, {head[1], head[2]});
  both->links = {{Operator::Comma, start, call}};
  return both;
}

}  // namespace ombre::syntax
