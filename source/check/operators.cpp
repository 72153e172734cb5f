#include "check/operators.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/conversion.h"
#include "check/effects.h"
#include "check/expressions.h"
#include "check/numeric.h"
#include "check/places.h"

namespace ombre::check {
namespace {

using Source = syntax::Operator;

/// A longer chain of operators is cut into pieces of this length, so that trees stay shallow.
constexpr size_t max_chain_length = 16;

enum class Family : uint8_t { Arithmetic, Bitwise, Shift, Comparison, Logical };

struct Builtin {
  Source source;
  Operator op;
  Family family;
};

constexpr Builtin builtins[] = {
    {Source::Add, Operator::Add, Family::Arithmetic},
    {Source::Subtract, Operator::Sub, Family::Arithmetic},
    {Source::Multiply, Operator::Mul, Family::Arithmetic},
    {Source::Divide, Operator::Div, Family::Arithmetic},
    {Source::Remainder, Operator::Rem, Family::Arithmetic},
    {Source::Negate, Operator::Neg, Family::Arithmetic},
    {Source::Plus, Operator::Add, Family::Arithmetic},
    {Source::ShiftLeft, Operator::Shl, Family::Shift},
    {Source::ShiftRight, Operator::Shr, Family::Shift},
    {Source::BitAnd, Operator::And, Family::Bitwise},
    {Source::BitOr, Operator::Or, Family::Bitwise},
    {Source::BitXor, Operator::Xor, Family::Bitwise},
    {Source::BitNot, Operator::Not, Family::Bitwise},
    {Source::And, Operator::And, Family::Logical},
    {Source::Or, Operator::Or, Family::Logical},
    {Source::Not, Operator::Not, Family::Logical},
    {Source::Equal, Operator::Eq, Family::Comparison},
    {Source::NotEqual, Operator::Ne, Family::Comparison},
    {Source::Less, Operator::Lt, Family::Comparison},
    {Source::LessEqual, Operator::Le, Family::Comparison},
    {Source::Greater, Operator::Gt, Family::Comparison},
    {Source::GreaterEqual, Operator::Ge, Family::Comparison},
};

Expr* make_operator(Checker& c, Operator op, const Type* type, Location location, Exprs operands) {
  Expr* expr = c.make(ExprKind::Operator, type, location, std::move(operands));
  expr->op = op;
  return expr;
}

/// The one type that a built-in operator takes its operands as; null if it does not apply.
const Type* operand_type(Checker& c, Family family, const Exprs& operands) {
  Arguments types = types_of(operands);
  if (types.front()->is(TypeKind::Enum) && types.front() == types.back() &&
      (family == Family::Bitwise || family == Family::Comparison)) {
    return types.front();
  }
  for (const Type*& type : types) {
    if (type->is(TypeKind::Enum)) type = underlying_type(c, type);
    const Type* element = element_type(c, type);
    if (!element || !is_scalar(c, element)) return nullptr;
    if ((family == Family::Bitwise || family == Family::Shift) && !conforms(c, element, "__LogicalElements"))
      return nullptr;
    if (family == Family::Logical) type = with_element(c, type, c.types.boolean());
    if (family == Family::Shift) type = with_element(c, type, element_type(c, types.front()));
  }
  const Type* common = common_numeric_type(c, types);
  bool counts = family == Family::Arithmetic || family == Family::Shift;
  if (common && counts && element_type(c, common)->is_scalar(ScalarKind::Bool))
    return with_element(c, common, c.types.i32());
  return common;
}

Expr* apply_builtin(Checker& c, Source source, Exprs operands, Location location) {
  const Builtin& builtin =
      *std::find_if(std::begin(builtins), std::end(builtins), [&](auto& row) { return row.source == source; });
  const Type* type = operand_type(c, builtin.family, operands);
  if (!type) return nullptr;
  bool casts = builtin.family == Family::Logical || builtin.family == Family::Shift;
  for (Expr*& operand : operands) {
    bool is_cast = casts || operand->type->is(TypeKind::Enum);
    std::optional<Converted> converted = try_convert(c, operand, type, is_cast ? Cast::Explicit : Cast::Implicit);
    if (!converted) return nullptr;
    operand = converted->expr;
  }
  bool divides = builtin.op == Operator::Div || builtin.op == Operator::Rem;
  if (divides && type->is(TypeKind::Scalar) && fold(c, operands[1]) == c.types.integer(0)) {
    c.error(operands[1]->location, "division-by-zero", "this divides by zero");
    return c.failure(location);
  }
  if (source == Source::Plus) return c.make(ExprKind::Sequence, type, location, operands);
  if (builtin.family == Family::Logical && operands.size() == 2 && type->is(TypeKind::Scalar)) {
    bool is_and = source == Source::And;
    Expr* otherwise = c.boolean(!is_and, location);
    return c.make(ExprKind::Conditional, type, location,
                  {operands[0], is_and ? operands[1] : otherwise, is_and ? otherwise : operands[1]});
  }
  if (builtin.family == Family::Comparison) type = with_element(c, type, c.types.boolean());
  return make_operator(c, builtin.op, type, location, operands);
}

Expr* compare_with_none(Checker& c, Source source, const Exprs& operands, Location location) {
  if (source != Source::Equal && source != Source::NotEqual) return nullptr;
  Expr* optional = operands[operands[0]->is(ExprKind::None)];
  if (!operands[!operands[0]->is(ExprKind::None)]->is(ExprKind::None) || !c.is_known(optional->type, "Optional"))
    return nullptr;
  Expr* has_value = field_of(c, optional, 1, location);
  return make_operator(c, source == Source::Equal ? Operator::Eq : Operator::Ne, c.types.boolean(), location,
                       {has_value, c.boolean(false, location)});
}

/// Free functions of that name, or else methods of the first operand.
std::optional<Resolution> find_overload(Checker& c, std::string_view name, const Exprs& operands, Location location) {
  Overloads functions{.name = name, .members = lookup_name(c, name)};
  Members own = lookup_members(c, operands[0]->type, name);
  Overloads methods{.name = name, .object = operands[0]};
  for (const Member& member : own) {
    (takes_this(cast<Function>(*member.decl)) ? methods : functions).members.push_back(member);
  }
  std::erase_if(functions.members, [](const Member& member) { return takes_this(cast<Function>(*member.decl)); });
  if (!methods.members.empty()) {
    Attempt attempt(c);
    if (auto found = resolve_overload(c, methods, Exprs(operands.begin() + 1, operands.end()), location)) return found;
  }
  if (functions.members.empty()) return std::nullopt;
  Attempt attempt(c);
  return resolve_overload(c, functions, operands, location);
}

/// The user's own overload for exactly these built-in types, which hides the built-in operator.
Expr* apply_exact_overload(Checker& c, std::string_view name, const Exprs& operands, Location location) {
  if (c.context.owner->is_in_prelude()) return nullptr;
  Overloads overloads{.name = name, .members = lookup_name(c, name)};
  std::erase_if(overloads.members, [&](const Member& member) {
    return member.decl->is_in_prelude() || member.decl == c.context.owner || takes_this(cast<Function>(*member.decl));
  });
  if (overloads.members.empty()) return nullptr;
  std::optional<Resolution> found;
  {
    Attempt attempt(c);
    found = resolve_overload(c, overloads, operands, location);
  }
  if (!found || found->cost > 0 || found->callee.function->parameters[0]->type->is_abstract()) return nullptr;
  return build_call(c, *found, location);
}

Expr* report_no_operator(Checker& c, std::string_view spelling, const Exprs& operands, Location location) {
  std::string types = fmt::format("'{}'", to_string(operands[0]->type));
  if (operands.size() == 2) types += fmt::format(" and '{}'", to_string(operands[1]->type));
  Diagnostic& error = c.error(location, "no-operator", "there is no operator '{}' for {}", spelling, types);
  if (spelling == "*" && operands.front()->type->is_vector_or_matrix() &&
      operands.back()->type->is_vector_or_matrix() &&
      (operands.front()->type->is(TypeKind::Matrix) || operands.back()->type->is(TypeKind::Matrix))) {
    error.help("'*' works element by element; for a matrix product, use 'mul(a, b)'");
  }
  return c.failure(location);
}

Expr* apply(Checker& c, Source source, Exprs operands, Location location, Location operator_location) {
  if (any_failed(operands)) return c.failure(location);
  if (source == Source::Comma) {
    return c.make(ExprKind::Sequence, require_typed(c, operands[1])->type, location,
                  {require_typed(c, operands[0]), operands[1]});
  }
  for (Expr*& operand : operands) operand = dereference(c, operand);
  std::string_view name = syntax::function_name(source);
  if (Expr* builtin = apply_builtin(c, source, operands, location)) {
    Expr* overloaded = apply_exact_overload(c, name, operands, location);
    return overloaded ? overloaded : builtin;
  }
  if (Expr* test = operands.size() == 2 ? compare_with_none(c, source, operands, location) : nullptr) return test;
  if (std::optional<Resolution> found = find_overload(c, name, operands, location))
    return build_call(c, *found, location);
  return report_no_operator(c, syntax::spelling(source), operands, operator_location);
}

/// The user's functions may write to anything, and the prelude's to their `out` and `inout` parameters.
bool may_write(const Function& function) {
  auto is_written = [](const Variable* parameter) { return parameter && parameter->direction != Direction::In; };
  return !function.is_in_prelude() || is_written(function.self) ||
         std::any_of(function.parameters.begin(), function.parameters.end(), is_written);
}

bool has_effects(const Expr* expr) {
  if (expr->is(ExprKind::Assign) || expr->is(ExprKind::Update)) return true;
  if (expr->is(ExprKind::Call) && may_write(*expr->callee.function)) return true;
  if (expr->is(ExprKind::Accessor) && !expr->property->is_in_prelude()) return true;
  return std::any_of(expr->operands.begin(), expr->operands.end(), has_effects);
}

/// `place = place op value`, with `place` evaluated once and read after `value`.
Expr* update(Checker& c, Source source, Expr* place, Expr* value, Location location, Location operator_location) {
  if (!require_writable(c, place)) return c.failure(location);
  Variable& current = c.temporary(place->type, place->location);
  Exprs steps;
  if (has_effects(value) && !value->type->is(TypeKind::Pending)) {
    Variable& right = c.temporary(value->type, value->location);
    steps.push_back(c.let(right, value));
    value = c.reference(right, value->location);
  }
  Expr* result = apply(c, source, {c.reference(current, place->location), value}, location, operator_location);
  std::optional<Converted> to_enum =
      place->type->is(TypeKind::Enum) ? try_convert(c, result, place->type, Cast::Explicit) : std::nullopt;
  steps.push_back(to_enum ? to_enum->expr : convert(c, result, place->type));
  if (steps.back()->failed()) return steps.back();
  Expr* new_value = steps.size() == 1 ? steps[0] : c.make(ExprKind::Sequence, place->type, location, steps);
  Expr* expr = c.make(ExprKind::Update, place->type, location, {place, new_value});
  expr->variable = &current;
  return expr;
}

Expr* increment(Checker& c, Source source, Expr* place, Location location) {
  if (place->failed()) return place;
  bool is_postfix = source == Source::PostIncrement || source == Source::PostDecrement;
  const Type* element = element_type(c, place->type);
  if (!element) {
    std::string_view name = syntax::function_name(source);
    Overloads overloads{.name = name, .members = lookup_name(c, name)};
    std::erase_if(overloads.members,
                  [&](const Member& member) { return member.decl->attribute(is_postfix ? "__prefix" : "__postfix"); });
    if (!overloads.members.empty()) return call_overloads(c, overloads, {place}, location);
  }
  if (!conforms(c, place->type, "IArithmetic"))
    return report_no_operator(c, syntax::spelling(source), {place}, location);
  Expr* one = call_meaning(c, {.type = element ? element : place->type},
                           {c.integer(c.types.i32(), c.types.integer(1), location)}, location);
  bool adds = source == Source::PreIncrement || source == Source::PostIncrement;
  Expr* expr = update(c, adds ? Source::Add : Source::Subtract, place, one, location, location);
  expr->index = is_postfix;
  return expr;
}

const Type* arm_type(Checker& c, Expr* a, Expr* b, Location location) {
  if (a->type->is(TypeKind::Pending)) std::swap(a, b);
  if (require_typed(c, a)->failed()) return c.types.error();
  if (b->is(ExprKind::None) && !c.is_known(a->type, "Optional")) return c.known_type("Optional", {a->type});
  if (b->type->is(TypeKind::Pending)) return a->type;
  if (const Type* common = common_type(c, {a->type, b->type})) return common;
  c.error(location, "type-mismatch", "the arms of '?:' are '{}' and '{}', which have no common type",
          to_string(a->type), to_string(b->type));
  return c.types.error();
}

Expr* check_guarded(Checker& c, const syntax::Expr& source) {
  Override guarded(c.context.is_guarded, true);
  return check_expr(c, source);
}

}  // namespace

Expr* check_unary(Checker& c, const syntax::UnaryExpr& source) {
  Expr* operand = check_expr(c, *source.operand);
  Location location = source.location;
  if (operand->failed()) return operand;
  if (source.op == Source::AddressOf) return call_prelude(c, "__getAddress", {operand}, location);
  if (source.op == Source::Dereference) {
    if (c.is_known(operand->type, "Ptr")) return pointee(c, operand, location);
    if (Expr* contents = dereference(c, operand); contents != operand) return contents;
    c.error(location, "type-mismatch", "'*' needs a pointer, but this is '{}'", to_string(operand->type));
    return c.failure(location);
  }
  if (source.op >= Source::PreIncrement) return increment(c, source.op, operand, location);
  if (source.op == Source::Negate && operand->is_literal) {
    Expr* negated = c.keep(*operand);
    negated->location = location;
    negated->real = -operand->real;
    if (operand->term)
      negated->term =
          c.types.integer(wrap(make_operation(c, Operator::Neg, {operand->term})->value, operand->type->scalar));
    return negated;
  }
  return apply(c, source.op, {operand}, location, location);
}

Expr* check_chain(Checker& c, const syntax::BinaryChain& source, const Meaning& first) {
  ArrayRef<syntax::BinaryChain::Link> links = source.links;
  Expr* value = nullptr;
  if (first.type && (links[0].op == Source::Add || links[0].op == Source::Subtract)) {
    // The parser could not tell that `(A::B) - x` is a cast.
    Location location = first.location.through(links[0].operand->location);
    Source sign = links[0].op == Source::Add ? Source::Plus : Source::Negate;
    value = call_meaning(c, first, {apply(c, sign, {check_expr(c, *links[0].operand)}, location, location)}, location);
    links = links.drop_front();
  } else {
    value = as_value(c, first);
  }
  Exprs pieces;
  Expr* folded = nullptr;
  size_t length = 0;
  for (const syntax::BinaryChain::Link& link : links) {
    if (++length % max_chain_length == 0 && !value->failed()) {
      if (const Type* constant = fold(c, value)) {
        // The effects of all that is folded stay in one list, so that the tree stays shallow.
        Expr* next = c.integer(value->type, constant, value->location);
        if (folded) next->operands.swap(folded->operands);
        value = folded = with_effects_of(value, next);
      } else {
        Variable& piece = c.temporary(value->type, value->location);
        pieces.push_back(c.let(piece, value));
        folded = nullptr;
        value = c.reference(piece, value->location);
      }
    }
    Location location = source.first->location.through(link.operand->location);
    bool short_circuits = link.op == Source::And || link.op == Source::Or;
    Expr* right = short_circuits ? check_guarded(c, *link.operand) : check_expr(c, *link.operand);
    value = apply(c, link.op, {value, right}, location, link.location);
  }
  pieces.push_back(value);
  return pieces.size() == 1 ? value : c.make(ExprKind::Sequence, value->type, source.location, pieces);
}

Expr* check_conditional(Checker& c, const syntax::ConditionalExpr& source) {
  Exprs operands = {check_expr(c, *source.condition), check_guarded(c, *source.if_true),
                    check_guarded(c, *source.if_false)};
  Location location = source.location;
  if (any_failed(operands)) return c.failure(location);
  const Type* type = arm_type(c, operands[1], operands[2], location);
  const Type* condition = c.types.boolean();
  bool is_elementwise =
      element_type(c, operands[0]->type) && scalar_count(c, operands[0]->type) != 1 && element_type(c, type);
  if (is_elementwise) {
    if (is_scalar(c, type)) type = with_element(c, operands[0]->type, type);
    condition = with_element(c, type, condition);
  }
  operands = {convert(c, operands[0], condition), convert(c, operands[1], type), convert(c, operands[2], type)};
  if (any_failed(operands)) return c.failure(location);
  return is_elementwise ? make_operator(c, Operator::Select, type, location, operands)
                        : c.make(ExprKind::Conditional, type, location, operands);
}

Expr* check_assignment(Checker& c, const syntax::AssignExpr& source) {
  Exprs operands = {check_expr(c, *source.target), check_expr(c, *source.value)};
  if (any_failed(operands)) return c.failure(source.location);
  if (!source.is_compound) return assign(c, operands[0], operands[1], source.location);
  if (!element_type(c, operands[0]->type) || !element_type(c, operands[1]->type)) {
    std::string_view name = *c.keep(fmt::format("{}=", syntax::function_name(source.op)));
    if (auto found = find_overload(c, name, operands, source.location)) return build_call(c, *found, source.location);
  }
  return update(c, source.op, operands[0], operands[1], source.location, source.operator_location);
}

Expr* assign(Checker& c, Expr* place, Expr* value, Location location) {
  if (place->failed() || !require_writable(c, place)) return c.failure(location);
  return c.make(ExprKind::Assign, place->type, location, {place, convert(c, value, place->type)});
}

}  // namespace ombre::check
