#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "check/differentials.h"
#include "check/effects.h"
#include "check/initializers.h"
#include "check/instantiate/definition.h"
#include "check/layout.h"
#include "check/matrix_layouts.h"
#include "check/witnesses.h"

namespace ombre::check::instance {

using Kind = typed::ExprKind;
using Node = const typed::Expr*;

// Types

const Type* Definition::concrete(const Type* type) { return without_matrix_order(c_, with_frame_arguments(type)); }

const Type* Definition::with_frame_arguments(const Type* type) {
  if (!type->is_generic) return type;
  type = substitute(c_, type, {*frame_.owner, frame_.arguments});
  if (type->has_opened) {
    type = transform(c_, type, [&](const Type* part) {
      const auto found = opened_.find(part);
      return found == opened_.end() ? nullptr : found->second;
    });
  }
  return frame_.pack_index ? pattern_at(c_, type, *frame_.pack_index) : type;
}

Arguments Definition::concrete(const Arguments& types) {
  Arguments result;
  for (const Type* type : types) result.push_back(with_frame_arguments(type));
  return result;
}

const typed::Type* Definition::typed_type(const Type* type) {
  const Type* opened = first_opened(concrete(type));
  if (!opened) return instances_.types.get(concrete(type));
  const Type* interface = interface_of(opened);
  std::vector<const typed::Type*> payloads;
  for (const Type* alternative : instances_.types.alternatives(interface)) {
    opened_[opened] = alternative;
    payloads.push_back(typed_type(type));
  }
  opened_.erase(opened);
  return instances_.types.union_of(interface, payloads, to_string(interface));
}

void Definition::refuse(std::string_view code, std::string message, std::string fix) {
  instance::refuse(c_, b_.location, code, std::move(message), std::move(fix));
}

// Expressions

Node Definition::expression(const Expr& expr) {
  if (const auto found = evaluated_.find(&expr); found != evaluated_.end()) return found->second;
  const Override where(b_.location, expr.location ? expr.location : b_.location);
  if (expr.failed()) c_.throw_if_errors();
  const Type* opened = opened_by(expr);
  return opened ? dispatch(expr, opened, expr.type, [&](size_t) { return expression(expr); }) : translate(expr);
}

Node Definition::translate(const Expr& expr) {
  const auto operand = [&](size_t index) { return expression(*expr.operands[index]); };
  const auto operand_type = [&] { return concrete(expr.operands[0]->type); };
  switch (expr.kind) {
    case ExprKind::Integer: return integer(expr);
    case ExprKind::Real: return b_.real(typed_type(expr.type), expr.real);
    case ExprKind::Zero: return b_.zero(typed_type(expr.type));
    case ExprKind::Default: return default_of(concrete(expr.type));
    case ExprKind::Variable: return variable(expr);
    case ExprKind::Field:
    case ExprKind::Index:
    case ExprKind::Swizzle: return part_of(expr, operand(0));
    case ExprKind::Contents: return b_.make(Kind::Contents, typed_type(expr.type), {operand(0)});
    case ExprKind::Accessor: return access(expr, nullptr);
    case ExprKind::Count: {
      const Node array = operand(0);
      const Node length = b_.integer(typed_type(expr.type), array->type->length);
      return may_have_effects(&expr) ? b_.sequence({array}, length) : length;
    }
    case ExprKind::Construct:
    case ExprKind::Compose: return construct(expr);
    case ExprKind::Convert: {
      const Node value = operand(0);
      const Node converted = convert(value, operand_type(), concrete(expr.type));
      return expr.narrows_index && converted != value ? b_.as_index(converted) : converted;
    }
    case ExprKind::Assign: return assign(expr);
    case ExprKind::Update: return update(expr);
    case ExprKind::Let:
    case ExprKind::Sequence: return sequence(expr);
    case ExprKind::Call: return call(expr);
    case ExprKind::Erase: return erase(operand(0), operand_type(), concrete(expr.type));
    case ExprKind::Open: return open(expr);
    case ExprKind::As: return cast_to(operand(0), operand_type(), concrete(expr.type));
    case ExprKind::Each: return each(expr);
    case ExprKind::Try: tried_[expr.operands[0]].handler = expr.handler; return operand(0);
    case ExprKind::NoDiff: detached_.insert(expr.operands[0]); return b_.detach_if(true, operand(0));
    case ExprKind::String: return string(expr.text);
    case ExprKind::Operator: {
      TypedExprs steps;
      return b_.apply(expr.op, flattened(expr.operands, steps));
    }
    case ExprKind::Conditional: {
      if (const auto known = known_condition(*expr.operands[0])) {
        TypedExprs effects = effects_of(expr.operands[0]);
        return b_.sequence(std::move(effects), operand(*known ? 1 : 2));
      }
      const TypedExprs parts = {operand(0), operand(1), operand(2)};
      return b_.conditional(parts[0], parts[1], parts[2]);
    }
    case ExprKind::AddDerivatives: {
      const Node first = operand(0);
      return b_.add_derivatives(first, operand(1));
    }
    case ExprKind::Foreign: {
      const Nesting nesting(c_, expr.location);
      const Override frame(frame_, Frame{expr.owner, concrete(expr.arguments)});
      return operand(0);
    }
    case ExprKind::Expand: {
      TypedExprs elements = expansion(expr);
      const typed::Type* type = typed_type(expr.type);
      return b_.make(type == b_.void_type() ? Kind::Sequence : Kind::Construct, type, std::move(elements));
    }
    default: c_.throw_if_errors(); refuse("needs-type", "this has no type of its own");
  }
}

Node Definition::integer(const Expr& expr) {
  const Type* term = concrete(expr.term);
  if (!term->is(TypeKind::Integer)) refuse("not-constant", fmt::format("'{}' has no value here", to_string(term)));
  return b_.sequence(effects_of(expr.operands), b_.integer(typed_type(expr.type), term->value));
}

Node Definition::default_of(const Type* type) {
  const Nesting nesting(c_, b_.location);
  const typed::Type* result = typed_type(type);
  if (type->is(TypeKind::Struct) && result->kind == typed::TypeKind::Struct) {
    return expression(*default_value(c_, type, b_.location));
  }
  TypedExprs parts;
  if (type->is(TypeKind::Array) && result->length != 0) {
    const Node element = default_of(type->element());
    if (element->kind != Kind::Zero) parts.assign(result->length, element);
  } else if (type->is(TypeKind::Tuple) || type->is(TypeKind::Pack)) {
    for (const Type* element : type->arguments) parts.push_back(default_of(element));
  }
  return b_.construct(result, std::move(parts));
}

Node Definition::string(std::string text) {
  typed::Expr* literal = b_.make(Kind::String, typed_type(c_.types.string()));
  literal->text = std::move(text);
  return literal;
}

Node Definition::variable(const Expr& expr) {
  Variable& source = *expr.variable;
  if (const Type* known = nullptr; concrete(expr.type)->is(TypeKind::String) && known_contents(expr, known)) {
    return string(instances_.types.text_of(known));
  }
  if (source.is_local()) {
    const Node place = local(source);
    const Type* narrowed = locals_.at(&source).narrowed;
    return narrowed ? erase(place, narrowed, concrete(source.type)) : place;
  }
  if (!source.is_requirement()) return b_.reference(instances_.use_global(source, concrete(expr.arguments)));
  const Nesting nesting(c_, expr.location);
  return expression(*witness_value(c_, source, concrete(expr.arguments)));
}

Node Definition::local(const Variable& variable) {
  const auto found = locals_.find(&variable);
  if (found == locals_.end()) {
    refuse("not-constant", fmt::format("'{}' has no value here, since it is a variable of a function", variable.name));
  }
  const Local& known = found->second;
  const Node place = known.place ? known.place : b_.construct(typed_type(variable.type), known.elements);
  return b_.detach_if(variable.is_no_diff && variable.role == VariableRole::Local,
                      place->kind == Kind::Variable ? b_.reference(place->variable) : place);
}

// Parts

Node Definition::part_of(const Expr& expr, Node base) {
  if (expr.is(ExprKind::Field)) return field(expr, base);
  if (expr.is(ExprKind::Index)) return b_.element(base, expression(*expr.operands[1]));
  if (base->type->is_numeric()) {
    for (const uint32_t component : expr.components) {
      if (component >= base->type->component_count())
        refuse("no-member", fmt::format("'{}' has no such component", base->type->name));
    }
    return b_.swizzle(base, expr.components);
  }
  if (expr.components.size() == 1) return b_.field(base, expr.components[0]);
  TypedExprs steps;
  TypedExprs parts;
  const Node tuple = b_.copy(base, steps);
  for (const uint32_t component : expr.components) parts.push_back(b_.field(tuple, component));
  return b_.sequence(std::move(steps), b_.construct(typed_type(expr.type), std::move(parts)));
}

Node Definition::field(const Expr& expr, Node base) {
  if (!expr.variable) return b_.field(base, expr.index);
  if (expr.variable->bit_width == 0u) return b_.sequence({base}, b_.zero(typed_type(expr.type)));
  const Type* structure = concrete(expr.operands[0]->type);
  const bool may_be_none = expr.index == 0 && c_.is_known(structure, "Optional") && b_.location.is_in_user_code();
  const Node slot = may_be_none ? b_.guarded_field(base, 0, 1, "this Optional has no value")
                                : b_.field(base, stored_fields(c_, structure).positions[expr.index].slot);
  return expr.variable->bit_width ? bit_field(expr, slot) : b_.detach_if(expr.variable->is_no_diff, slot);
}

/// Shifts the field to the top of its own type and back, which extends its sign if it has one.
Node Definition::bit_field(const Expr& expr, Node word) {
  const uint32_t offset = stored_fields(c_, concrete(expr.operands[0]->type)).positions[expr.index].bit_offset;
  const typed::Type* type = typed_type(expr.type);
  const Node low = b_.convert(b_.apply(Operator::Shr, {word, b_.integer(word->type, offset)}), type);
  const Node unused = b_.integer(type, 8 * byte_size(type->scalar) - *expr.variable->bit_width);
  return b_.apply(Operator::Shr, {b_.apply(Operator::Shl, {low, unused}), unused});
}

Node Definition::with_bit_field(const Type* structure, const Variable& field, Node word, Node value) {
  const uint32_t offset = stored_fields(c_, structure).positions[field.index].bit_offset;
  const uint64_t mask = ~uint64_t{0} >> (64 - *field.bit_width) << offset;
  const auto masked = [&](Node bits, uint64_t with) {
    return b_.apply(Operator::And, {bits, b_.integer(word->type, static_cast<int64_t>(with))});
  };
  const Node shifted = b_.apply(Operator::Shl, {b_.convert(value, word->type), b_.integer(word->type, offset)});
  return b_.apply(Operator::Or, {masked(word, ~mask), masked(shifted, mask)});
}

// Making values

Node Definition::construct(const Expr& expr) {
  const Type* type = concrete(expr.type);
  const typed::Type* result = typed_type(type);
  TypedExprs steps;
  TypedExprs parts = flattened(expr.operands, steps);
  if (type->is(TypeKind::Struct)) return b_.sequence(std::move(steps), construct_struct(type, parts));

  size_t have = parts.size();
  size_t wanted = result->kind == typed::TypeKind::Struct ? result->fields.size() : result->length;
  if (expr.is(ExprKind::Compose)) {
    have = std::accumulate(parts.begin(), parts.end(), size_t{0},
                           [](size_t sum, Node part) { return sum + part->type->component_count(); });
    wanted = result->component_count();
  } else if (have < wanted && result->element) {
    parts.resize(wanted, result->is_numeric() ? b_.zero(result->element) : default_of(type->element()));
    have = wanted;
  }
  if (have != wanted) refuse("no-constructor", fmt::format("'{}' takes {} values, not {}", result->name, wanted, have));
  return b_.sequence(std::move(steps), b_.construct(result, std::move(parts)));
}

Node Definition::construct_struct(const Type* type, const TypedExprs& values) {
  const typed::Type* result = typed_type(type);
  TypedExprs slots;
  for (const typed::Field& slot : result->fields) slots.push_back(b_.zero(slot.type));
  for (const Variable* field : fields_of(c_, type)) {
    const Node value = values.at(field->index);
    if (field->bit_width == 0u || value->kind == Kind::Zero) continue;
    Node& slot = slots[stored_fields(c_, type).positions[field->index].slot];
    slot = field->bit_width ? with_bit_field(type, *field, slot, value) : b_.detach_if(field->is_no_diff, value);
  }
  return b_.construct(result, std::move(slots));
}

Node Definition::convert(Node value, const Type* from, const Type* to) {
  const typed::Type* result = typed_type(to);
  if (value->type == result) return value;
  if (!value->type->is_numeric() || !result->is_numeric()) {
    return through_checker(value, from, [&](Expr* source) { return check::construct(c_, to, {source}, b_.location); });
  }
  if (const Node converted = b_.convert(value, result)) return converted;
  refuse("type-mismatch", fmt::format("'{}' does not convert to '{}'", value->type->name, result->name));
}

Node Definition::through_checker(Node value, const Type* type, llvm::function_ref<const Expr*(Expr*)> make) {
  const Nesting nesting(c_, b_.location);
  TypedExprs steps;
  Variable& source = c_.temporary(type, b_.location);
  bind(source, {b_.copy(value, steps)});
  return b_.sequence(std::move(steps), expression(*make(c_.reference(source, b_.location))));
}

/// Of a Sequence, or of a Let that stands alone.
Node Definition::sequence(const Expr& expr) {
  if (expr.is(ExprKind::Let)) {
    typed::Expr* let = b_.make(Kind::Let, b_.void_type(), {nullptr});
    let->variable = declare(*expr.variable, expr.operands[0], let->operands[0]);
    return let;
  }
  TypedExprs steps;
  for (const Expr* operand : expr.operands) steps.push_back(expression(*operand));
  const typed::Type* type = steps.empty() ? b_.void_type() : steps.back()->type;
  return b_.make(Kind::Sequence, type, std::move(steps));
}

// Packs

/// Each pack among `exprs` gives its elements.
TypedExprs Definition::flattened(llvm::ArrayRef<Expr*> exprs, TypedExprs& steps) {
  TypedExprs all;
  for (const Expr* expr : exprs) {
    if (!concrete(expr->type)->is(TypeKind::Pack)) {
      all.push_back(expression(*expr));
    } else if (expr->is(ExprKind::Expand)) {
      llvm::append_range(all, expansion(*expr));
    } else if (expr->is(ExprKind::Variable) && expr->variable->role == VariableRole::Parameter) {
      llvm::append_range(all, locals_.at(expr->variable).elements);
    } else {
      const Node pack = b_.alias(expression(*expr), steps);
      for (size_t i = 0; i < pack->type->fields.size(); ++i) all.push_back(b_.field(pack, i));
    }
  }
  return all;
}

TypedExprs Definition::expansion(const Expr& expr) {
  const Override where(c_.context.location, expr.location);
  TypedExprs elements(concrete(expr.term)->arguments.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    const Override index(frame_.pack_index, i);
    elements[i] = expression(*expr.operands[0]);
  }
  return elements;
}

Node Definition::each(const Expr& expr) {
  const Expr& pack = *expr.operands[0];
  const size_t index = frame_.pack_index.value();
  const Type* type = concrete(pack.type);
  if (index >= type->arguments.size()) refuse("pack-length", "packs that expand together differ in length");
  const bool is_parameter = pack.is(ExprKind::Variable) && pack.variable->role == VariableRole::Parameter;
  return is_parameter && type->is(TypeKind::Pack) ? locals_.at(pack.variable).elements[index]
                                                  : b_.field(expression(pack), index);
}

}  // namespace ombre::check::instance
