#include <fmt/core.h>

#include <unordered_map>
#include <unordered_set>

#include "syntax/grammar.h"
#include "syntax/literals.h"

namespace ombre::syntax {

using enum TokenKind;

void Parser::parse_declarations(Decls& decls, Place place) {
  while (!at(End) && !at(RightBrace)) {
    const size_t start = position_;
    try {
      if (!accept(Semicolon)) parse_declaration(decls, place);
    } catch (const Abandon&) {
      recover(start);
      if (at(End) && depth_ > 0) throw;
    }
  }
}

Parser::Decls Parser::parse_members(Place place) {
  const Scope scope(*this);
  const Token& opening = expect(LeftBrace, "'{'");
  Decls members;
  parse_declarations(members, place);
  expect_closing(RightBrace, opening);
  return members;
}

void Parser::parse_declaration(Decls& decls, Place place, std::vector<Attribute> attributes) {
  const Nesting nesting(*this);
  Prefix prefix{place, {.attributes = std::move(attributes)}};
  parse_modifiers(prefix.modifiers, &prefix.generics);
  if (at_declaration_keyword()) return parse_keyword_declaration(decls, prefix);
  if (at("template") && at(Less, 1)) {
    reject(peek().location, "syntax", "Slang has generics in place of templates", "write 'T f<T>(T x)'");
  }
  if (!at(Identifier) && !at(ColonColon) && !at(LeftParen)) unexpected("a declaration");
  parse_declarators(decls, prefix, parse_type());
}

bool Parser::at_declaration_keyword() const {
  static const std::unordered_set<std::string_view> always = {
      "struct",  "class",     "enum",   "typedef",     "typealias",   "associatedtype", "cbuffer",
      "tbuffer", "namespace", "__init", "__subscript", "__extension", "__include",      "__import"};
  // These are ordinary names unless a name or a string follows.
  static const std::unordered_set<std::string_view> contextual = {
      "let", "var", "func", "property", "interface", "extension", "using", "import", "module", "implementing"};
  if (!at(Identifier)) return false;
  if (always.contains(peek().text)) return true;
  if (at("extension") && at(Less, 1)) return classify("extension") == NameKind::Unknown;
  return (at(Identifier, 1) || at(String, 1) || (at("using") && at(ColonColon, 1))) &&
         contextual.contains(peek().text) && classify(peek().text) != NameKind::Type;
}

void Parser::parse_keyword_declaration(Decls& decls, Prefix& prefix) {
  if (at("let") || at("var")) return parse_modern_variable(decls, prefix);
  if (at("struct") || at("class") || at("enum")) return parse_type_definition(decls, prefix);
  if (at("typedef")) return parse_typedef(decls, prefix);
  if (at("__init")) {
    return decls.push_back(parse_function(prefix, expect_name("'__init'"), nullptr, FunctionDecl::Role::Constructor));
  }
  if (accept("func")) {
    const Name name = at("operator") ? parse_operator_name() : expect_name("the name of the function");
    return decls.push_back(parse_function(prefix, name, nullptr, FunctionDecl::Role::Function));
  }
  using Method = const Decl* (Parser::*)(Prefix&);
  static const std::unordered_map<std::string_view, Method> methods = {
      {"interface", &Parser::parse_aggregate},
      {"extension", &Parser::parse_aggregate},
      {"__extension", &Parser::parse_aggregate},
      {"typealias", &Parser::parse_type_alias},
      {"associatedtype", &Parser::parse_associated_type},
      {"property", &Parser::parse_property},
      {"__subscript", &Parser::parse_property},
      {"cbuffer", &Parser::parse_buffer},
      {"tbuffer", &Parser::parse_buffer},
      {"namespace", &Parser::parse_namespace},
      {"using", &Parser::parse_using}};
  const auto found = methods.find(peek().text);
  decls.push_back(found == methods.end() ? parse_module_line(prefix) : (this->*found->second)(prefix));
}

// Variables and functions

/// The brackets after a name, in which the first is the outermost array.
const Expr* Parser::parse_declarator_suffixes(const Expr* element) {
  if (!at(LeftBracket)) return element;
  const Nesting nesting(*this);
  auto* array = tree_.make<IndexExpr>(peek().location);
  array->indices = parse_list(RightBracket);
  array->location = since(array->location);
  array->base = parse_declarator_suffixes(element);
  return array;
}

void Parser::parse_declarators(Decls& decls, Prefix& prefix, const Expr* type) {
  const bool is_operator = at("operator");
  Name name = is_operator ? parse_operator_name() : expect_name("a name to declare");
  if (at(LeftParen) || at(Less)) {
    if (prefix.place == Place::Local) {
      reject(name.location, "misplaced-declaration", "a function cannot be declared inside another",
             fmt::format("move it out, or to make a variable, write '{} {} = ...'", type->location.text(), name.text));
    }
    return decls.push_back(parse_function(prefix, name, type, FunctionDecl::Role::Function));
  }
  if (is_operator) unexpected("the parameters of the operator");
  for (;; name = expect_name("a name to declare")) {
    auto* variable = make_decl<VariableDecl>(name, prefix.modifiers);
    variable->type = parse_declarator_suffixes(type);
    finish_variable(*variable);
    decls.push_back(variable);
    if (!accept(Comma)) break;
  }
  expect_semicolon();
}

void Parser::parse_modern_variable(Decls& decls, Prefix& prefix) {
  const bool is_let = advance().is("let");
  do {
    auto* variable = make_decl<VariableDecl>(expect_name("the name of the variable"), prefix.modifiers);
    variable->is_let = is_let;
    if (accept(Colon)) variable->type = parse_type();
    finish_variable(*variable);
    decls.push_back(variable);
  } while (accept(Comma));
  expect_semicolon();
}

void Parser::finish_variable(VariableDecl& variable) {
  parse_semantics(variable.semantics, &variable.bit_width);
  if (accept(Assign)) variable.initializer = parse_assignment();
  declare(variable.name, NameKind::Variable);
}

const Decl* Parser::parse_function(Prefix& prefix, Name name, const Expr* result, FunctionDecl::Role role) {
  declare(name.text, NameKind::Function);
  const Scope scope(*this);
  auto* function = make_decl<FunctionDecl>(name, prefix.modifiers);
  function->role = role;
  function->generics = std::move(prefix.generics);
  parse_generic_parameters(function->generics);
  function->parameters = parse_parameters();
  if (accept("throws")) function->error_type = parse_type();
  function->result = !result && accept(Arrow) ? parse_type() : result;
  if (!function->error_type && accept("throws")) function->error_type = parse_type();
  if (at("const")) reject(peek().location, "syntax", "a method is constant unless it is [mutating]", "remove 'const'");
  parse_semantics(function->semantics);
  parse_where_clauses(function->generics.constraints);
  function->body = parse_body();
  function->body = with_target_intrinsics(*function);
  return function;
}

/// Null for a semicolon.
const BlockStmt* Parser::parse_body() {
  if (at(LeftBrace)) return parse_block();
  expect(Semicolon, "'{' or ';'");
  return nullptr;
}

std::vector<const ParameterDecl*> Parser::parse_parameters() {
  const Token& opening = expect(LeftParen, "'(' and the parameters");
  std::vector<const ParameterDecl*> parameters;
  if (at(RightParen, 1)) accept("void");
  if (!at(RightParen)) {
    do parameters.push_back(parse_parameter());
    while (accept(Comma) && !at(RightParen));
  }
  expect_closing(RightParen, opening);
  return parameters;
}

const ParameterDecl* Parser::parse_parameter() {
  auto* parameter = tree_.make<ParameterDecl>({});
  parse_modifiers(parameter->modifiers);
  for (const std::string_view word :
       {"triangle", "triangleadj", "lineadj", "line", "point", "vertices", "indices", "primitives", "payload"}) {
    if (at(word) && at(Identifier, 1) && at(Identifier, 2)) {
      reject(peek().location, "unsupported", "geometry and mesh shaders are not supported");
    }
  }
  Name name;
  if (at(Identifier) && at(Colon, 1)) {
    name = expect_name("the name of the parameter");
    advance();
    parse_modifiers(parameter->modifiers);
    parameter->type = parse_type();
  } else {
    const Expr* type = parse_type();
    name = at(Comma) || at(RightParen) ? anonymous_name(type->location) : expect_name("the name of the parameter");
    parameter->type = parse_declarator_suffixes(type);
  }
  parameter->name = name.text;
  parameter->location = name.location;
  parse_semantics(parameter->semantics);
  if (accept(Assign)) parameter->default_value = parse_assignment();
  declare(name.text, NameKind::Variable);
  return parameter;
}

const Decl* Parser::parse_property(Prefix& prefix) {
  const Scope scope(*this);
  PropertyDecl* property = nullptr;
  if (at("__subscript")) {
    property = make_decl<PropertyDecl>(expect_name("'__subscript'"), prefix.modifiers);
    property->is_subscript = true;
    property->generics = std::move(prefix.generics);
    parse_generic_parameters(property->generics);
    property->parameters = parse_parameters();
    expect(Arrow, "'->' and the type of the element");
    property->type = parse_type();
    parse_where_clauses(property->generics.constraints);
  } else {
    advance();
    const Expr* leading_type = at(Colon, 1) ? nullptr : parse_type();
    property = make_decl<PropertyDecl>(expect_name("the name of the property"), prefix.modifiers);
    property->type = !leading_type && accept(Colon) ? parse_type() : parse_declarator_suffixes(leading_type);
  }
  if (accept(Semicolon)) return property;
  const Token& opening = expect(LeftBrace, "'{' and the accessors");
  while (!at(RightBrace) && !at(End)) {
    if (!accept(Semicolon)) property->accessors.push_back(parse_accessor(property->type));
  }
  expect_closing(RightBrace, opening);
  return property;
}

const FunctionDecl* Parser::parse_accessor(const Expr* type) {
  using Role = FunctionDecl::Role;
  const Scope scope(*this);
  Modifiers modifiers;
  parse_modifiers(modifiers);
  if (!at("get") && !at("set") && !at("ref")) unexpected("'get', 'set' or 'ref'");
  const Role role = at("get") ? Role::Getter : at("set") ? Role::Setter : Role::RefAccessor;
  auto* accessor = make_decl<FunctionDecl>(expect_name("an accessor"), modifiers);
  accessor->role = role;
  if (role == Role::Setter && at(LeftParen) && at(Identifier, 1) && at(RightParen, 2)) {
    advance();
    auto* value = make_decl<ParameterDecl>(expect_name("a name"), {});
    advance();
    value->type = type;
    accessor->parameters = {value};
  } else if (at(LeftParen)) {
    accessor->parameters = parse_parameters();
  }
  accessor->body = parse_body();
  return accessor;
}

// Types

Name Parser::anonymous_name(Location location) { return {tree_.keep(fmt::format("__unnamed{}", position_)), location}; }

/// A struct or enum, and any variables declared after its closing brace.
void Parser::parse_type_definition(Decls& decls, Prefix& prefix) {
  const Decl* definition = at("enum") ? parse_enum(prefix) : parse_aggregate(prefix);
  decls.push_back(definition);
  if (previous().kind != RightBrace || !at(Identifier)) return;
  const bool ends_declarator = at(Semicolon, 1) || at(Comma, 1) || at(Assign, 1) || at(Colon, 1);
  if (ends_declarator || (at(LeftBracket, 1) && !peek().starts_line)) {
    prefix.modifiers.attributes.clear();
    parse_declarators(decls, prefix, make_name({definition->name, definition->location}));
  }
}

const Decl* Parser::parse_aggregate(Prefix& prefix) {
  using Role = AggregateDecl::Role;
  const Role role = at("struct")      ? Role::Struct
                    : at("class")     ? Role::Class
                    : at("interface") ? Role::Interface
                                      : Role::Extension;
  const Token& keyword = advance();
  if (at(LeftBracket) && tree_.language_version >= 2026) {
    diagnostics_.error(peek().location, "syntax", fmt::format("attributes go before '{}'", keyword.text));
  }
  parse_attributes(prefix.modifiers.attributes);
  const Name name = role == Role::Extension ? Name{{}, keyword.location}
                    : at(Identifier)        ? expect_name("a name")
                                            : anonymous_name(keyword.location);
  if (!name.empty()) declare(name.text, NameKind::Type);
  const Scope scope(*this);
  auto* aggregate = make_decl<AggregateDecl>(name, prefix.modifiers);
  aggregate->role = role;
  aggregate->generics = std::move(prefix.generics);
  parse_generic_parameters(aggregate->generics);
  if (role == Role::Extension) aggregate->extended = parse_type();
  parse_where_clauses(aggregate->generics.constraints);
  aggregate->bases = parse_bases();
  parse_where_clauses(aggregate->generics.constraints);
  if (accept(Assign)) aggregate->alias = parse_type();
  aggregate->has_body = !aggregate->alias && !at(Semicolon);
  if (aggregate->has_body) {
    aggregate->members = parse_members(Place::Member);
  } else {
    expect_semicolon();
  }
  return aggregate;
}

const Decl* Parser::parse_enum(Prefix& prefix) {
  const Location keyword = advance().location;
  const bool is_class = accept("class");
  const bool is_named = at(Identifier);
  if (is_class && !is_named) {
    diagnostics_.error(previous().location, "syntax", "an 'enum class' needs a name, or its cases cannot be reached");
  }
  auto* decl = make_decl<EnumDecl>(is_named ? expect_name("a name") : anonymous_name(keyword), prefix.modifiers);
  if (!is_named) decl->modifiers.attributes.push_back({{"UnscopedEnum", keyword}});
  declare(decl->name, NameKind::Type);
  const Scope scope(*this);
  decl->is_class = is_class;
  decl->generics = std::move(prefix.generics);
  parse_generic_parameters(decl->generics);
  decl->bases = parse_bases();
  parse_where_clauses(decl->generics.constraints);
  const Token& opening = expect(LeftBrace, "'{' and the cases");
  while (!at(RightBrace)) {
    Modifiers modifiers;
    parse_attributes(modifiers.attributes);
    auto* enum_case = make_decl<EnumCaseDecl>(expect_name("the name of a case"), modifiers);
    if (accept(Assign)) enum_case->value = parse_conditional();
    decl->cases.push_back(enum_case);
    if (!accept(Comma)) break;
  }
  expect_closing(RightBrace, opening);
  return decl;
}

void Parser::parse_typedef(Decls& decls, Prefix& prefix) {
  advance();
  const Expr* type = nullptr;
  if (at("struct") || at("enum")) {
    decls.push_back(at("enum") ? parse_enum(prefix) : parse_aggregate(prefix));
    type = make_name({decls.back()->name, decls.back()->location});
  } else {
    type = parse_type();
  }
  do {
    auto* alias = make_decl<TypeAliasDecl>(expect_name("the name of the type"), prefix.modifiers);
    alias->generics = prefix.generics;
    alias->type = parse_declarator_suffixes(type);
    declare(alias->name, NameKind::Type);
    decls.push_back(alias);
  } while (accept(Comma));
  expect_semicolon();
}

const Decl* Parser::parse_type_alias(Prefix& prefix) {
  advance();
  auto* alias = make_decl<TypeAliasDecl>(expect_name("the name of the type"), prefix.modifiers);
  declare(alias->name, NameKind::Type);
  const Scope scope(*this);
  alias->generics = std::move(prefix.generics);
  parse_generic_parameters(alias->generics);
  parse_where_clauses(alias->generics.constraints);
  expect(Assign, "'='");
  alias->type = parse_type();
  parse_where_clauses(alias->generics.constraints);
  expect_semicolon();
  return alias;
}

const Decl* Parser::parse_associated_type(Prefix& prefix) {
  advance();
  auto* decl = make_decl<AssociatedTypeDecl>(expect_name("the name of the type"), prefix.modifiers);
  declare(decl->name, NameKind::Type);
  decl->bases = parse_bases();
  parse_where_clauses(decl->constraints);
  expect_semicolon();
  return decl;
}

// Buffers, namespaces and modules

const Decl* Parser::parse_buffer(Prefix& prefix) {
  advance();
  auto* buffer = make_decl<BufferDecl>(expect_name("the name of the buffer"), prefix.modifiers);
  parse_semantics(buffer->semantics);
  buffer->members = parse_members(Place::Member);
  return buffer;
}

/// The cursor is on `namespace`, or on the separator in front of an inner name.
const Decl* Parser::parse_namespace(Prefix& prefix) {
  const Nesting nesting(*this);
  advance();
  auto* decl = make_decl<NamespaceDecl>(expect_name("the name of the namespace"), prefix.modifiers);
  decl->members = at(Dot) || at(ColonColon) ? Decls{parse_namespace(prefix)} : parse_members(Place::Global);
  return decl;
}

const Decl* Parser::parse_using(Prefix& prefix) {
  auto* decl = make_decl<UsingDecl>({{}, advance().location}, prefix.modifiers);
  accept("namespace");
  decl->target = parse_named_type();
  if (at(Assign)) reject(peek().location, "syntax", "'using' cannot name a type", "write 'typealias Name = Type;'");
  expect_semicolon();
  return decl;
}

const Decl* Parser::parse_module_line(Prefix& prefix) {
  using Role = ModuleDecl::Role;
  const Role role = at("module")         ? Role::Module
                    : at("implementing") ? Role::Implementing
                    : at("__include")    ? Role::Include
                                         : Role::Import;
  advance();
  const Token& first = peek();
  std::string name = at(String) ? decode_string(advance(), diagnostics_) : std::string(expect_name("a module").text);
  while (first.kind != String && accept(Dot)) name += fmt::format(".{}", expect_name("a name").text);
  auto* decl = make_decl<ModuleDecl>({tree_.keep(std::move(name)), since(first.location)}, prefix.modifiers);
  decl->role = role;
  decl->is_string = first.kind == String;
  expect_semicolon();
  return decl;
}

}  // namespace ombre::syntax
