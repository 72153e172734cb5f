#include <llvm/ADT/STLExtras.h>

#include "check/instantiate/definition.h"
#include "check/layout.h"

namespace ombre::check::instance {
namespace {

using Node = const typed::Expr*;

/// Whether it can be written, given that its first operand can.
bool is_projection(const Expr& expr) {
  switch (expr.kind) {
    case ExprKind::Field:
    case ExprKind::Index:
    case ExprKind::Swizzle:
    case ExprKind::Accessor:
    case ExprKind::Convert:
    case ExprKind::Open: return true;
    default: return false;
  }
}

}  // namespace

Definition::Evaluated::~Evaluated() {
  for (const auto& [expr, node] : llvm::reverse(previous_)) {
    if (node) {
      nodes_[expr] = node;
    } else {
      nodes_.erase(expr);
    }
  }
}

void Definition::Evaluated::set(const Expr& expr, Node node) {
  previous_.emplace_back(&expr, std::exchange(nodes_[&expr], node));
}

void Definition::Evaluated::forget(const Expr& expr) {
  set(expr, nullptr);
  nodes_.erase(&expr);
}

/// Whether its instance is a place in the typed tree.
bool Definition::is_direct(const Expr& expr) {
  if (evaluated_.contains(&expr)) return true;
  if (opened_by(expr)) return false;
  const auto base = [&]() -> const Expr& { return *expr.operands[0]; };
  const auto is_narrowed = [&](const Expr& other) {
    const auto found = other.is(ExprKind::Variable) ? locals_.find(other.variable) : locals_.end();
    return found != locals_.end() && found->second.narrowed;
  };
  switch (expr.kind) {
    case ExprKind::Variable:
      return !expr.variable->is_requirement() && !(is_narrowed(expr) && concrete(expr.type)->is_interface());
    case ExprKind::Field: return !(expr.variable && expr.variable->bit_width) && is_direct(base());
    case ExprKind::Swizzle:
      return (expr.components.size() == 1 || !concrete(base().type)->is(TypeKind::Tuple)) && is_direct(base());
    case ExprKind::Open: return is_narrowed(base()) || is_direct(base());
    case ExprKind::Index:
    case ExprKind::Each:
    case ExprKind::NoDiff: return is_direct(base());
    case ExprKind::Convert: return typed_type(expr.type) == typed_type(base().type) && is_direct(base());
    case ExprKind::Contents: return true;
    case ExprKind::Accessor:
      return expr.property->getter && intrinsic_name(*expr.property->getter).ends_with("_element");
    default: return false;
  }
}

void Definition::mark_written(Node place) {
  for (const typed::Variable* variable = root_variable(place); variable; variable = aliased_[variable])
    written_.insert(variable);
}

// Loans

Definition::Loans::Loans(Definition& definition, const Expr* operation)
    : definition_(definition), evaluated_(definition) {
  const auto found = definition.tried_.find(operation);
  if (found == definition.tried_.end()) return;
  tried_ = &found->second;
  earlier_attempts_ = tried_->attempts.size();
}

Node Definition::Loans::borrow(const Expr& expr, bool is_read) {
  Builder& builder = definition_.b_;
  if (definition_.is_direct(expr)) {
    const Node place = definition_.expression(expr);
    const Node name = builder.alias(place, steps);
    if (name != place) definition_.aliased_[name->variable] = root_variable(place);
    return name;
  }
  const bool is_place = is_projection(expr);
  if (is_place) evaluate_operands(expr);
  const Node copy =
      builder.copy(is_read ? definition_.expression(expr) : builder.zero(definition_.typed_type(expr.type)), steps);
  if (is_place) copies_.emplace_back(&expr, copy);
  return copy;
}

/// So that `expr` can be read, and later written, with each of its effects happening once.
void Definition::Loans::evaluate_operands(const Expr& expr) {
  for (const Expr* operand : expr.operands) {
    const bool is_base = operand == expr.operands.front();
    const Type* unused = nullptr;
    if (definition_.known_contents(*operand, unused) && operand->is(ExprKind::Variable)) continue;
    evaluated_.set(*operand, is_base ? borrow(*operand) : definition_.b_.copy(definition_.expression(*operand), steps));
  }
}

/// Stores the outermost copy first, since that writes to the copy of its base.
Node Definition::Loans::around(Node operation) {
  Builder& builder = definition_.b_;
  const auto is_written = [&](const auto& loan) { return definition_.written_.contains(loan.second->variable); };
  if (llvm::none_of(copies_, is_written)) return builder.sequence(std::move(steps), operation);
  const Node result = builder.copy(operation, steps);
  for (const auto& loan : llvm::reverse(copies_)) {
    if (!is_written(loan)) continue;
    evaluated_.forget(*loan.first);
    steps.push_back(definition_.store(*loan.first, loan.second));
    if (!tried_) continue;
    for (typed::Expr* attempt : llvm::drop_begin(tried_->attempts, earlier_attempts_))
      attempt->operands.push_back(steps.back());
  }
  return builder.sequence(std::move(steps), result);
}

// Stores

Node Definition::assign(const Expr& expr) {
  const Expr& target = *expr.operands[0];
  Loans loans(*this);
  const Node place = is_direct(target) ? expression(target) : loans.borrow(target, false);
  mark_written(place);
  return loans.around(b_.assign(place, expression(*expr.operands[1])));
}

Node Definition::update(const Expr& expr) {
  Loans loans(*this);
  const Node place = loans.borrow(*expr.operands[0]);
  bind(*expr.variable, {place});
  mark_written(place);
  if (expr.index != 1) return loans.around(b_.assign(place, expression(*expr.operands[1])));
  const Node old = b_.copy(place, loans.steps);
  return loans.around(b_.sequence({b_.assign(place, expression(*expr.operands[1]))}, old));
}

/// `value` has no effects, and may be used more than once.
Node Definition::store(const Expr& place, Node value) {
  if (is_direct(place)) {
    const Node target = expression(place);
    mark_written(target);
    return b_.assign(target, value);
  }
  if (const Type* opened = opened_by(place)) {
    const bool is_union = first_opened(concrete(place.type)) == opened;
    return dispatch(place, opened, c_.types.void_type(), [&](size_t tag) {
      return b_.sequence({store(place, is_union ? b_.field(value, tag + 1) : value)}, b_.zero(b_.void_type()));
    });
  }
  if (!is_projection(place)) refuse("not-writable", "this cannot be written");
  if (place.is(ExprKind::Accessor)) return access(place, value);
  const Expr& base = *place.operands[0];
  if (place.is(ExprKind::Open)) return store(base, value);
  if (place.is(ExprKind::Convert)) {
    TypedExprs steps;
    const Node converted = b_.copy(convert(value, concrete(place.type), concrete(base.type)), steps);
    return b_.sequence(std::move(steps), store(base, converted));
  }
  return store_part(place, value);
}

Node Definition::store_part(const Expr& place, Node value) {
  if (place.is(ExprKind::Field) && place.variable && place.variable->bit_width == 0u) return value;
  Loans loans(*this);
  const Node base = loans.borrow(*place.operands[0]);
  mark_written(base);
  if (place.is(ExprKind::Field) && place.variable && place.variable->bit_width) {
    const Type* structure = concrete(place.operands[0]->type);
    const Node word = b_.field(base, stored_fields(c_, structure).positions[place.index].slot);
    return loans.around(b_.assign(word, with_bit_field(structure, *place.variable, word, value)));
  }
  if (!place.is(ExprKind::Swizzle) || base->type->is_numeric() || place.components.size() == 1) {
    return loans.around(b_.assign(part_of(place, base), value));
  }
  for (size_t i = 0; i < place.components.size(); ++i) {
    loans.steps.push_back(b_.assign(b_.field(base, place.components[i]), b_.field(value, i)));
  }
  return loans.around(value);
}

}  // namespace ombre::check::instance
