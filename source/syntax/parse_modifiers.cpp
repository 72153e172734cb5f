// What surrounds the name in a declaration: modifiers, attributes, generic parameters, constraints and semantics.
#include <fmt/core.h>

#include "syntax/grammar.h"

#include <unordered_map>

namespace ombre::syntax {
namespace {

using enum TokenKind;

/// An empty list marks a word that is accepted and has no effect.
const std::vector<Modifier>* find_modifier(std::string_view word) {
  using M = Modifier;
  static const std::unordered_map<std::string_view, std::vector<Modifier>> words = {
      {"in", {M::In}},
      {"out", {M::Out}},
      {"inout", {M::In, M::Out}},
      {"__ref", {M::Ref}},
      {"__constref", {M::ConstRef}},
      {"const", {M::Const}},
      {"static", {M::Static}},
      {"uniform", {M::Uniform}},
      {"groupshared", {M::GroupShared}},
      {"extern", {M::Extern}},
      {"export", {M::Export}},
      {"__exported", {M::Exported}},
      {"public", {M::Public}},
      {"internal", {M::Internal}},
      {"private", {M::Private}},
      {"override", {M::Override}},
      {"no_diff", {M::NoDiff}},
      {"inline", {M::Inline}},
      {"precise", {M::Precise}},
      {"volatile", {M::Volatile}},
      {"globallycoherent", {M::GloballyCoherent}},
      {"coherent", {M::GloballyCoherent}},
      {"row_major", {M::RowMajor}},
      {"column_major", {M::ColumnMajor}},
      {"nointerpolation", {M::NoInterpolation}},
      {"noperspective", {M::NoPerspective}},
      {"linear", {M::Linear}},
      {"centroid", {M::Centroid}},
      {"sample", {M::Sample}},
      {"unorm", {M::Unorm}},
      {"snorm", {M::Snorm}},
      {"dyn", {M::Dyn}},
      {"some", {M::Some}},
      {"constexpr", {Modifier::Const}},
      {"shared", {}},
      {"dynamic_uniform", {}},
      {"__extern_cpp", {}},
      {"__global", {}},
      {"__prefix", {}},
      {"__postfix", {}},
      {"highp", {}},
      {"mediump", {}},
      {"lowp", {}},
      {"restrict", {}},
      {"readonly", {}},
      {"writeonly", {}}};
  const auto found = words.find(word);
  return found == words.end() ? nullptr : &found->second;
}

}  // namespace

/// Most modifiers are also fair names for a variable, so one counts only in front of more of a declaration.
bool Parser::is_modifier_word(size_t index) const {
  const Token& word = token_at(index);
  const Token& next = token_at(index + 1);
  if (word.kind != Identifier) return false;
  const bool precedes_attribute =
      next.kind == LeftBracket && (word.is("public") || word.is("static") || word.is("export") || word.is("internal") ||
                                   word.is("private") || word.is("extern"));
  if (precedes_attribute) return classify(word.text) == NameKind::Unknown;
  if (next.kind != Identifier && !(next.kind == ColonColon && next.follows_space)) return false;
  return find_modifier(word.text) && !next.is("is") && !next.is("as") && classify(word.text) != NameKind::Type;
}

void Parser::parse_modifiers(Modifiers& modifiers, Generics* generics) {
  while (true) {
    if (at(LeftBracket)) {
      parse_attributes(modifiers.attributes);
    } else if (is_modifier_word(position_)) {
      const Token& word = advance();
      if (word.is("__prefix") || word.is("__postfix")) modifiers.attributes.push_back({{word.text, word.location}});
      const uint64_t before = modifiers.bits;
      for (const Modifier modifier : *find_modifier(word.text)) modifiers.add(modifier);
      if (modifiers.bits == before && !find_modifier(word.text)->empty())
        diagnostics_.error(word.location, "duplicate-modifier", fmt::format("'{}' is already given", word.text));
    } else if (generics && at(Less, 1) && accept("__generic")) {
      parse_generic_parameters(*generics);
    } else if (at(LeftParen, 1) && at("layout")) {
      parse_layout(modifiers.attributes);
    } else if (at(LeftParen, 1) && peek().text.starts_with("__") && !at_declaration_keyword()) {
      const Name name = expect_name("a modifier");
      modifiers.attributes.push_back({name, parse_list(RightParen)});
    } else {
      return;
    }
  }
}

void Parser::parse_attributes(std::vector<Attribute>& attributes) {
  while (at(LeftBracket)) {
    const Token& opening = advance();
    const bool is_doubled = accept(LeftBracket);
    do {
      accept(ColonColon);
      Attribute attribute{expect_name("the name of an attribute")};
      while (accept(ColonColon)) {
        attribute.name.text = tree_.keep(fmt::format("{}_{}", attribute.name.text, expect_name("a name").text));
        attribute.name.location = since(attribute.name.location);
      }
      if (at(LeftParen)) attribute.arguments = parse_list(RightParen);
      attributes.push_back(std::move(attribute));
    } while (accept(Comma) || at(Identifier));
    expect_closing(RightBracket, opening);
    if (is_doubled) expect_closing(RightBracket, opening);
  }
}

void Parser::parse_layout(std::vector<Attribute>& attributes) {
  advance();
  const Token& opening = advance();
  Attribute binding;
  const Expr* set = nullptr;
  do {
    const Name name = expect_name("a layout qualifier");
    const Expr* value = accept(Assign) ? parse_conditional() : nullptr;
    const Attribute attribute{{tree_.keep(fmt::format("vk_{}", name.text)), name.location},
                              Exprs(value ? 1 : 0, value)};
    if (name.text == "set") {
      set = value;
    } else if (name.text == "binding") {
      binding = attribute;
    } else {
      attributes.push_back(attribute);
    }
  } while (accept(Comma));
  expect_closing(RightParen, opening);
  if (binding.arguments.empty()) return;
  if (set) binding.arguments.push_back(set);
  attributes.push_back(std::move(binding));
}

void Parser::parse_generic_parameters(Generics& generics) {
  if (!at(Less)) return;
  const AngleMode angles(*this, true);
  const Token& opening = advance();
  if (!at(Greater)) {
    do generics.parameters.push_back(parse_generic_parameter());
    while (accept(Comma));
  }
  expect_closing(Greater, opening);
}

const GenericParameterDecl* Parser::parse_generic_parameter() {
  const bool is_let = accept("let");
  const bool is_pack = at(Identifier, 1) && accept("each");
  if (at(Identifier, 1)) accept("typename");
  const size_t after_type = is_let ? 0 : skip_type(skip_modifier_words(position_));
  const bool has_leading_type = at("functype") || (after_type != 0 && token_at(after_type).kind == Identifier);
  const Expr* type = has_leading_type ? parse_type() : nullptr;
  auto* parameter = make_decl<GenericParameterDecl>(expect_name("the name of a generic parameter"), {});
  parameter->is_value = is_let || has_leading_type;
  parameter->is_pack = is_pack;
  parameter->type = !type && accept(Colon) ? parse_type() : type;
  if (accept(Assign)) parameter->default_value = parse_generic_argument();
  declare(parameter->name, parameter->is_value ? NameKind::Variable : NameKind::Type);
  return parameter;
}

void Parser::parse_where_clauses(std::vector<Constraint>& constraints) {
  while (accept("where")) parse_constraint(constraints);
}

void Parser::parse_constraint(std::vector<Constraint>& constraints) {
  using Relation = Constraint::Relation;
  Constraint constraint;
  constraint.is_optional = at(Identifier, 1) && accept("optional");
  const auto parenthesized_type = [&] {
    const Token& opening = advance();
    const Expr* type = parse_type();
    expect_closing(RightParen, opening);
    return type;
  };
  if (at(LeftParen, 1) && accept("nonempty")) {
    constraint.relation = Relation::NonEmpty;
    constraint.subject = parenthesized_type();
    return constraints.push_back(constraint);
  }
  const bool is_count = at("countof");
  constraint.subject = is_count ? parse_primary() : parse_type();
  if (is_count || at(EqualEqual)) {
    expect(EqualEqual, "'=='");
    if (!is_count && at("countof")) {
      reject(peek().location, "syntax", "'countof' must be on the left of a constraint", "write 'countof(Pack) == N'");
    }
    constraint.relation = Relation::Equals;
    constraint.bound = is_count ? parse_conditional() : parse_type();
  } else if (at(LeftParen)) {
    constraint.relation = Relation::Converts;
    constraint.bound = parenthesized_type();
    accept("implicit");
  } else {
    expect(Colon, "':' or '=='");
    for (constraint.bound = parse_type(); accept(Comma); constraint.bound = parse_type())
      constraints.push_back(constraint);
  }
  constraints.push_back(constraint);
}

Parser::Exprs Parser::parse_bases() {
  Exprs bases;
  if (!accept(Colon)) return bases;
  do bases.push_back(parse_type());
  while (accept(Comma));
  return bases;
}

void Parser::parse_semantics(Semantics& semantics, const Expr** bit_width) {
  while (accept(Colon)) {
    if (bit_width && at(Number)) {
      *bit_width = parse_literal();
    } else if (at(LeftParen, 1) && (at("register") || at("packoffset"))) {
      const bool is_register = advance().is("register");
      const Token& opening = advance();
      if (is_register) {
        do {
          const Name name = expect_name("a register");
          (name.text.starts_with("space") ? semantics.register_space : semantics.register_slot) = name;
        } while (accept(Comma));
      } else {
        semantics.pack_offset = expect_name("a register");
        if (accept(Dot)) expect_name("a component");
      }
      expect_closing(RightParen, opening);
    } else {
      semantics.semantic = expect_name("a semantic");
    }
  }
}

}  // namespace ombre::syntax
