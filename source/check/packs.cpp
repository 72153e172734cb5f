#include "check/packs.h"

#include "check/conversion.h"
#include "check/expressions.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

bool is_value_pack(const Meaning& meaning) {
  return meaning.value && meaning.value->is(ExprKind::Integer) && meaning.value->term->is_pack();
}

/// The pack that a type, a tuple or a pack of values stands for; null if it is none of those.
const Type* pack_of(Checker& c, const Meaning& meaning) {
  if (is_value_pack(meaning)) return meaning.value->term;
  const Type* type = meaning.value ? meaning.value->type : meaning.type;
  if (type && type->is(TypeKind::Tuple)) return make_type(c, {TypeKind::Pack, type->arguments});
  return type && type->is_pack() ? type : nullptr;
}

}  // namespace

Meaning resolve_each(Checker& c, const syntax::KeywordExpr& source) {
  Meaning operand = resolve_meaning(c, *source.operand);
  Location location = source.location;
  const Type* pack = operand.failed() ? nullptr : pack_of(c, operand);
  const Type** captured = c.context.expanded_pack;
  if (!captured) {
    c.error(location, "invalid-pack", "'each' must be inside 'expand'");
    return {};
  }
  if (!*captured) *captured = !pack ? c.types.error() : pack->is(TypeKind::Expand) ? pack->arguments[1] : pack;
  if (!pack) {
    if (!operand.failed()) c.error(source.operand->location, "invalid-pack", "'each' needs a pack or a tuple");
    return {};
  }
  const Type* element = element_of_pack(c, pack);
  if (is_value_pack(operand)) return {.value = c.integer(operand.value->type, element, location), .location = location};
  if (operand.type) return {.type = element, .location = location};
  return {.value = c.make(ExprKind::Each, canonical(c, element), location, {operand.value}), .location = location};
}

Meaning resolve_expand(Checker& c, const syntax::KeywordExpr& source) {
  const Type* pack = nullptr;
  Override capturing(c.context.expanded_pack, &pack);
  Meaning pattern = resolve_meaning(c, *source.operand);
  if (pattern.failed()) return {};
  if (!pack) {
    c.error(source.location, "invalid-pack", "'expand' needs an 'each' inside it");
    return {};
  }
  if (pattern.type)
    return {.type = make_type(c, {TypeKind::Expand, {pattern.type, pack}}), .location = source.location};
  Expr* value = require_typed(c, as_value(c, pattern));
  Expr* expansion =
      c.make(ExprKind::Expand, make_type(c, {TypeKind::Expand, {value->type, pack}}), source.location, {value});
  expansion->term = pack;
  return {.value = expansion, .location = source.location};
}

Expr* check_count(Checker& c, const syntax::KeywordExpr& source) {
  Meaning operand = resolve_meaning(c, *source.operand);
  if (operand.failed()) return c.failure(source.location);
  const Type* type = operand.value ? operand.value->type : operand.type;
  if (const Type* pack = pack_of(c, operand)) {
    return c.integer(c.types.i32(), make_type(c, {TypeKind::CountOf, {pack}}), source.location);
  }
  if (type && (type->is(TypeKind::Array) || type->is(TypeKind::Vector)) && !type->is_unsized_array()) {
    return c.integer(c.types.i32(), type->length(), source.location);
  }
  c.error(source.operand->location, "invalid-pack", "'countof' needs a pack, a tuple or an array");
  return c.failure(source.location);
}

Exprs spread_packs(Checker& c, const Exprs& arguments, Exprs& setup) {
  Exprs spread;
  for (Expr* argument : arguments) {
    if (!argument->type->is(TypeKind::Pack)) {
      spread.push_back(argument);
      continue;
    }
    Variable& pack = c.temporary(argument->type, argument->location);
    pack.is_mutable = false;  // It is a copy, so a write to it would be lost.
    setup.push_back(c.let(pack, argument));
    for (uint32_t i = 0; i < argument->type->arguments.size(); ++i) {
      spread.push_back(field_of(c, c.reference(pack, argument->location), i, argument->location));
    }
  }
  return spread;
}

}  // namespace ombre::check
