// Interface-typed values are tagged unions (see concrete_types.h).
//
// The checker *opens* such a value to use it: it gets a type O of its own, which stands for whatever is inside. Any
// type that mentions O is a union as well, with the same tags. An operation that mentions O is instantiated once for
// each alternative, under a test of the tag:
//
//   shape.area()   =>   shape.tag < 2 ? Disc.area(shape.case0) : Box.area(shape.case1)
//
// The tags start at one. Zero is a value that holds nothing, which acts as the first alternative unless it is checked.
//
// Where a variable is known to hold one type, it is *narrowed* to that, O is that type, and there is no union.
#include <llvm/ADT/STLExtras.h>

#include "check/differentials.h"
#include "check/instantiate/definition.h"

namespace ombre::check::instance {
namespace {

using Node = const typed::Expr*;

/// Whether it only passes values along, and so works on a union as it is.
bool is_transparent(ExprKind kind) {
  switch (kind) {
    case ExprKind::Conditional:
    case ExprKind::Assign:
    case ExprKind::Update:
    case ExprKind::Let:
    case ExprKind::Sequence:
    case ExprKind::Try:
    case ExprKind::NoDiff:
    case ExprKind::Foreign:
    case ExprKind::Open:
    case ExprKind::Expand:
    case ExprKind::Each: return true;
    default: return false;
  }
}

}  // namespace

/// The earliest of the opened types in `type` and `so_far`; null if there is none.
const Type* Definition::first_opened(const Type* type, const Type* so_far) {
  if (!type->has_opened) return so_far;
  if (type->is(TypeKind::Parameter)) return !so_far || type->value < so_far->value ? type : so_far;
  for (const Type* part : type->arguments) so_far = first_opened(part, so_far);
  return so_far;
}

/// The opened type on which `expr` must dispatch; null if it need not.
const Type* Definition::opened_by(const Expr& expr) {
  if (is_transparent(expr.kind) || (expr.is(ExprKind::Variable) && expr.variable->is_local())) return nullptr;
  const Type* first = nullptr;
  const auto consider = [&](const Type* type) {
    if (type && type->is_generic) first = first_opened(concrete(type), first);
  };
  consider(expr.type);
  consider(expr.term);
  llvm::for_each(expr.arguments, consider);
  llvm::for_each(expr.callee.arguments, consider);
  for (const Expr* operand : expr.operands) consider(operand->type);
  return first;
}

const Type* Definition::interface_of(const Type* opened) {
  return concrete(cast<GenericParameter>(opened->decl)->bound);
}

/// Evaluates the operands of `expr`, then runs the `arm` that the tag chooses, with `opened` known. An arm gives a
/// value of the type `result`.
Node Definition::dispatch(const Expr& expr, const Type* opened, const Type* result,
                          llvm::function_ref<Node(size_t)> arm) {
  Loans loans(*this, &expr);
  TypedExprs operands;
  std::vector<bool> is_union;
  Node tagged = nullptr;
  const Type* tagged_type = interface_of(opened);
  for (const Expr* operand : expr.operands) {
    const Type* type = concrete(operand->type);
    is_union.push_back(first_opened(type) == opened);
    // A default argument, or a variable that may be narrowed, is better left to each arm.
    const Type* narrowed = nullptr;
    const bool is_left = operand->is(ExprKind::Foreign) || type->is_unsized_array() ||
                         (operand->is(ExprKind::Variable) && known_contents(*operand, narrowed));
    operands.push_back(is_left ? nullptr : loans.borrow(*operand));
    if (!is_left && is_union.back() && (!tagged || type == opened)) {
      tagged = operands.back();
      tagged_type = type == opened ? interface_of(opened) : type;
    }
  }
  if (!tagged) tagged = expression(*cast<GenericParameter>(opened->decl)->opened_from);
  const Node tag = b_.copy(tag_of(tagged, tagged_type), loans.steps);

  const typed::Type* result_type = typed_type(result);
  const bool gives_union = first_opened(concrete(result)) == opened;
  const Arguments& alternatives = instances_.types.alternatives(interface_of(opened));
  const Node chosen = choose(tag, alternatives.size(), result_type, [&](size_t index) {
    Evaluated evaluated(*this);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]) evaluated.set(*expr.operands[i], is_union[i] ? b_.field(operands[i], index + 1) : operands[i]);
    }
    opened_[opened] = alternatives[index];
    const Node value = arm(index);
    opened_.erase(opened);
    return gives_union ? inject(result_type, index, value) : value;
  });
  return loans.around(chosen);
}

/// A derivative holds nothing while it is zero, so only a value of the user's own interface must hold something.
Node Definition::tag_of(Node value, const Type* type) {
  const bool must_be_set =
      type->is_interface() && !c_.is_known(type, "IDifferentiable") && b_.location.is_in_user_code();
  if (!must_be_set) return b_.field(value, 0);
  return b_.guarded_field(value, 0, 0, fmt::format("this '{}' was never given a value", to_string(type)));
}

/// A balanced tree of tests, so that many alternatives make no deep nest.
Node Definition::choose(Node tag, size_t count, const typed::Type* result, llvm::function_ref<Node(size_t)> arm) {
  const auto among = [&](const auto& self, size_t first, size_t end) -> Node {
    if (end - first == 1) return arm(first);
    const size_t middle = (first + end) / 2;
    const Node lower = self(self, first, middle);
    return b_.conditional(b_.apply(Operator::Lt, {tag, b_.integer(tag->type, middle + 1)}), lower,
                          self(self, middle, end));
  };
  return count == 0 ? b_.zero(result) : among(among, 0, count);
}

Node Definition::inject(const typed::Type* type, size_t tag, Node payload) {
  TypedExprs parts;
  for (const typed::Field& field : type->fields) parts.push_back(b_.zero(field.type));
  parts[0] = b_.integer(parts[0]->type, tag + 1);
  parts[tag + 1] = payload;
  return b_.construct(type, std::move(parts));
}

/// For a `value` whose `type` is an interface or one of its associated types.
Node Definition::for_each_alternative(Node value, const Type* type, const typed::Type* result,
                                      llvm::function_ref<Node(Node, const Type*)> arm) {
  TypedExprs steps;
  const Node whole = b_.copy(value, steps);
  const Arguments& alternatives = instances_.types.alternatives(root_interface(type));
  const Node chosen = choose(b_.copy(tag_of(whole, type), steps), alternatives.size(), result, [&](size_t index) {
    return arm(b_.field(whole, index + 1), with_root(c_, type, alternatives[index]));
  });
  return b_.sequence(std::move(steps), chosen);
}

/// If `expr` is an interface-typed value, a string or an unsized array whose real `type` is known here, the expression
/// to give to `contents`; else null.
const Expr* Definition::known_contents(const Expr& expr, const Type*& type) {
  if (evaluated_.contains(&expr)) return nullptr;
  if (expr.is(ExprKind::String)) {
    type = instances_.types.string_type(expr.text);
    return &expr;
  }
  if (expr.is(ExprKind::Variable) && expr.type->is(TypeKind::String) &&
      expr.variable->storage == typed::Storage::Constant) {
    const Expr* initializer = initializer_of(c_, *expr.variable);
    return initializer ? known_contents(*initializer, type) : nullptr;
  }
  if (expr.is(ExprKind::Variable)) {
    const auto found = locals_.find(expr.variable);
    if (found == locals_.end() || !found->second.narrowed) return nullptr;
    type = found->second.narrowed;
    return &expr;
  }
  if (!expr.is(ExprKind::Erase)) return nullptr;
  const Type* inner = concrete(expr.operands[0]->type);
  if (inner->has_opened || root_interface(inner)) return nullptr;
  if (inner->is_unsized_array()) return known_contents(*expr.operands[0], type);
  type = inner;
  return expr.operands[0];
}

Node Definition::contents(const Expr& expr) {
  const Type* narrowed = nullptr;
  return expr.is(ExprKind::Variable) && known_contents(expr, narrowed) ? local(*expr.variable) : expression(expr);
}

Node Definition::erase(Node value, const Type* from, const Type* to) {
  if (from == to || !root_interface(to)) return value;
  if (root_interface(from)) {
    return for_each_alternative(value, from, typed_type(to),
                                [&](Node payload, const Type* type) { return erase(payload, type, to); });
  }
  const Type* interface = root_interface(to);
  if (to == interface) instances_.types.add_alternative(interface, from);
  const Arguments& alternatives = instances_.types.alternatives(interface);
  const auto found = llvm::find_if(alternatives, [&](const Type* each) { return with_root(c_, to, each) == from; });
  // An alternative that is new gets its place in the next round.
  if (found == alternatives.end()) return b_.zero(typed_type(to));
  return inject(typed_type(to), found - alternatives.begin(), value);
}

Node Definition::open(const Expr& expr) {
  const Expr& source = *expr.operands[0];
  const Type* type = concrete(expr.type);
  const Type* narrowed = nullptr;
  if (source.is(ExprKind::Variable) && known_contents(source, narrowed)) return local(*source.variable);
  const Node value = expression(source);
  if (type->has_opened) return value;
  const Arguments& alternatives = instances_.types.alternatives(concrete(source.type));
  return b_.field(value, llvm::find(alternatives, type) - alternatives.begin() + 1);
}

Node Definition::cast_to(Node value, const Type* from, const Type* optional) {
  const typed::Type* result = typed_type(optional);
  if (from == optional->element()) return b_.construct(result, {value, b_.integer(b_.boolean(), 1)});
  if (!root_interface(from)) return b_.sequence({value}, b_.zero(result));
  return for_each_alternative(value, from, result,
                              [&](Node payload, const Type* type) { return cast_to(payload, type, optional); });
}

}  // namespace ombre::check::instance
