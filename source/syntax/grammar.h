// The recursive-descent parser, private to this folder. Its methods are in parser.cpp (tokens, errors, look-ahead) and
// parse_{expression,statement,declaration,modifiers}.cpp.
//
// It never backtracks. Where the grammar is ambiguous (`a < b > (c)`, `(a) - b`, `a * b;`) it scans ahead over the
// tokens, and consults what it has seen declared so far.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/diagnostics.h"
#include "syntax/token.h"
#include "syntax/tree.h"

namespace ombre::syntax {

class Parser {
 public:
  Parser(Tree& tree, const std::vector<Token>& tokens, Diagnostics& diagnostics);

  void parse_file();
  void parse_lone_expression();

 private:
  /// Thrown after an error is reported, and caught at the enclosing statement or declaration.
  struct Abandon {};
  enum class NameKind : uint8_t { Unknown, Type, Variable, Function };
  enum class Place : uint8_t { Global, Member, Local };
  using Decls = std::vector<const Decl*>;
  using Exprs = std::vector<const Expr*>;

  /// Counts one level of the tree's depth while it lives.
  class Nesting {
   public:
    explicit Nesting(Parser& parser);
    ~Nesting() { --parser_.depth_; }

   private:
    Parser& parser_;
  };

  /// Forgets the names declared while it lives.
  class Scope {
   public:
    explicit Scope(Parser& parser) : parser_(parser), size_(parser.shadowed_.size()) {}
    ~Scope();

   private:
    Parser& parser_;
    size_t size_;
  };

  /// Sets whether `>` closes generic arguments while it lives; inside brackets it compares again.
  class AngleMode {
   public:
    AngleMode(Parser& parser, bool closes) : flag_(parser.angle_closes_), outer_(flag_) { flag_ = closes; }
    ~AngleMode() { flag_ = outer_; }

   private:
    bool& flag_;
    bool outer_;
  };

  // Tokens and errors.
  const Token& token_at(size_t index) const { return tokens_[index < end_ ? index : end_]; }
  const Token& peek(size_t ahead = 0) const { return token_at(position_ + ahead); }
  const Token& previous() const { return tokens_[position_ == 0 ? 0 : position_ - 1]; }
  bool at(TokenKind kind, size_t ahead = 0) const { return peek(ahead).kind == kind; }
  bool at(std::string_view word) const { return peek().is(word); }
  const Token& advance();
  bool accept(TokenKind kind);
  bool accept(std::string_view word);
  const Token& expect(TokenKind kind, std::string_view what);
  void expect_closing(TokenKind kind, const Token& opening);
  void expect_semicolon();
  Name expect_name(std::string_view what);
  Diagnostic& report_unexpected(std::string_view what);
  [[noreturn]] void unexpected(std::string_view what);
  [[noreturn]] void reject(Location location, std::string_view code, std::string message, std::string fix = {});
  void recover(size_t start);
  void check_depth(int depth);
  Location since(Location start) const { return start.through(previous().location); }

  // Look-ahead. Each skip_ function returns the index after what starts at `index`, or 0 if that is something else.
  size_t skip_brackets(size_t index) const;
  size_t skip_generic_arguments(size_t index) const;
  size_t skip_type(size_t index) const;
  size_t skip_modifier_words(size_t index) const;
  void declare(std::string_view name, NameKind kind);
  NameKind classify(std::string_view name) const;
  bool at_generic_arguments(const Expr* base) const;
  bool at_cast() const;
  bool at_lambda() const;
  bool at_local_declaration() const;

  // Expressions and types.
  const Expr* parse_expression();
  const Expr* parse_assignment();
  const Expr* parse_conditional();
  TokenKind peek_operator(size_t& length) const;
  const Expr* parse_binary(int least_precedence);
  const Expr* parse_type_test(const Expr* operand);
  const Expr* parse_unary();
  const Expr* parse_prefix_keyword();
  const Expr* parse_cast();
  const Expr* parse_postfix();
  const Expr* parse_suffix(const Expr* base);
  const Expr* parse_member(const Expr* base);
  const Expr* parse_generic_arguments(const Expr* base);
  const Expr* parse_generic_argument();
  const Expr* parse_index(const Expr* base);
  const Expr* parse_primary();
  const Expr* parse_word();
  const Expr* parse_name();
  const Expr* parse_literal();
  const Expr* parse_parenthesized();
  const Expr* parse_lambda();
  Exprs parse_list(TokenKind closing);
  Name parse_operator_name();
  const Expr* parse_type();
  const Expr* parse_single_type();
  const Expr* parse_named_type();
  const Expr* parse_function_type();
  const Expr* parse_array_suffixes(const Expr* element);
  const Expr* make_unary(Operator op, const Expr* operand, Location location);
  const Expr* make_name(Name name);

  // Statements.
  const Stmt* parse_statement();
  void parse_statement_into(std::vector<const Stmt*>& statements);
  Stmt* parse_plain_statement(std::vector<Attribute>& attributes);
  BlockStmt* parse_block();
  Stmt* parse_simple_statement(std::vector<Attribute>& attributes);
  const Expr* parse_condition();
  Stmt* parse_if();
  Stmt* parse_for();
  Stmt* parse_compile_time_for();
  Stmt* parse_while();
  Stmt* parse_do();
  Stmt* parse_switch();

  // parse_target_code.cpp
  /// The names of some targets, with spaces between, and the code for them.
  using TargetCase = std::pair<std::string, const Stmt*>;
  Stmt* parse_target_switch();
  std::optional<TargetCase> parse_target_case();
  Stmt* parse_intrinsic_asm();
  const Expr* parse_kernel_dispatch();
  const BlockStmt* with_target_intrinsics(const FunctionDecl& function);
  Stmt* choose_by_target(const std::vector<TargetCase>& cases, Location location);
  const Expr* make_call(Name function, Exprs arguments);
  Stmt* make_intrinsic_asm(const Expr* text, Location location);

  Stmt* parse_jump();
  Stmt* parse_defer();

  // Modifiers, attributes, generics and semantics.
  bool is_modifier_word(size_t index) const;
  void parse_modifiers(Modifiers& modifiers, Generics* generics = nullptr);
  void parse_attributes(std::vector<Attribute>& attributes);
  void parse_layout(std::vector<Attribute>& attributes);
  void parse_generic_parameters(Generics& generics);
  const GenericParameterDecl* parse_generic_parameter();
  void parse_where_clauses(std::vector<Constraint>& constraints);
  void parse_constraint(std::vector<Constraint>& constraints);
  Exprs parse_bases();
  void parse_semantics(Semantics& semantics, const Expr** bit_width = nullptr);

  // Declarations. A Prefix is all that comes before the keyword or the type.
  struct Prefix {
    Place place;
    Modifiers modifiers;
    Generics generics;
  };
  template <class T>
  T* make_decl(Name name, const Modifiers& modifiers) {
    T* decl = tree_.make<T>(name.location);
    decl->name = name.text;
    decl->modifiers = modifiers;
    return decl;
  }
  void parse_declarations(Decls& decls, Place place);
  Decls parse_members(Place place);
  void parse_declaration(Decls& decls, Place place, std::vector<Attribute> attributes = {});
  bool at_declaration_keyword() const;
  void parse_keyword_declaration(Decls& decls, Prefix& prefix);
  const Expr* parse_declarator_suffixes(const Expr* element);
  void parse_declarators(Decls& decls, Prefix& prefix, const Expr* type);
  void parse_modern_variable(Decls& decls, Prefix& prefix);
  void finish_variable(VariableDecl& variable);
  const Decl* parse_function(Prefix& prefix, Name name, const Expr* result, FunctionDecl::Role role);
  std::vector<const ParameterDecl*> parse_parameters();
  const ParameterDecl* parse_parameter();
  const BlockStmt* parse_body();
  const Decl* parse_property(Prefix& prefix);
  const FunctionDecl* parse_accessor(const Expr* type);
  const Decl* parse_aggregate(Prefix& prefix);
  const Decl* parse_enum(Prefix& prefix);
  void parse_type_definition(Decls& decls, Prefix& prefix);
  void parse_typedef(Decls& decls, Prefix& prefix);
  const Decl* parse_type_alias(Prefix& prefix);
  const Decl* parse_associated_type(Prefix& prefix);
  const Decl* parse_buffer(Prefix& prefix);
  const Decl* parse_namespace(Prefix& prefix);
  const Decl* parse_using(Prefix& prefix);
  const Decl* parse_module_line(Prefix& prefix);
  Name anonymous_name(Location location);

  Tree& tree_;
  Diagnostics& diagnostics_;
  std::vector<Token> token_storage_;
  const Token* tokens_ = nullptr;
  /// For an opening bracket, the index after the one that closes it, or 0.
  std::vector<uint32_t> after_closing_;
  /// The index of TokenKind::End.
  size_t end_ = 0;
  size_t position_ = 0;
  int depth_ = 0;
  /// The greatest depth inside the operand being parsed, to which each postfix operator adds one.
  int deepest_ = 0;
  bool angle_closes_ = false;
  std::unordered_map<std::string_view, NameKind> names_;
  std::vector<std::pair<std::string_view, NameKind>> shadowed_;
};

}  // namespace ombre::syntax
