#include "base/diagnostics.h"
#include "ir/checks.h"
#include "lower/body.h"
#include "lower/checks.h"
#include "lower/numeric.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;
using typed::Expr;
using typed::ExprKind;

Op to_op(typed::Operator op) {
  constexpr Op ops[] = {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Rem, Op::Neg, Op::And, Op::Or, Op::Xor,   Op::Not,
                        Op::Shl, Op::Shr, Op::Eq,  Op::Ne,  Op::Lt,  Op::Le,  Op::Gt,  Op::Ge, Op::Select};
  static_assert(std::size(ops) == static_cast<size_t>(typed::Operator::Select) + 1);
  return ops[static_cast<size_t>(op)];
}

}  // namespace

Value* Body::value(const Expr& expr) {
  const At at(*this, expr.location);
  const Place found = place(expr);
  return expr.type->kind == typed::TypeKind::Void ? zero(expr.type) : found.load(builder_, type_of(expr.type));
}

Values Body::values(ir::ArrayRef<const Expr*> exprs) {
  Values all;
  for (const Expr* expr : exprs) all.push_back(value(*expr));
  return all;
}

Place Body::place(const Expr& expr) {
  const At at(*this, expr.location);
  switch (expr.kind) {
    case ExprKind::Variable: {
      const auto local = variables_.find(expr.variable);
      return local == variables_.end() ? context_.global(builder_, *expr.variable) : local->second;
    }
    case ExprKind::Field: return field(expr);
    case ExprKind::Index: return indexed(expr);
    case ExprKind::Swizzle: return place(*expr.operands[0]).swizzled(expr.components);
    case ExprKind::Contents:
      if (context_.types.is_transparent_block(*expr.operands[0]->type)) return place(*expr.operands[0]);
      return Place::of_memory(builder_, value(*expr.operands[0])).unwrapped(builder_.module());
    case ExprKind::Call: return call(expr);
    case ExprKind::Try: return call(*expr.operands[0], &expr);
    case ExprKind::Sequence: {
      Place last = Place::of_value(zero(expr.type));
      for (const Expr* operand : expr.operands) last = place(*operand);
      return last;
    }
    case ExprKind::Detach: {
      Place inner = place(*expr.operands[0]);
      inner.is_detached = true;
      return inner;
    }
    default: return Place::of_value(compute(expr));
  }
}

Place Body::field(const Expr& expr) {
  const Place base = place(*expr.operands[0]);
  if (expr.guard && module_.has_checks) {
    const ir::Type* type = type_of(expr.operands[0]->type->fields[*expr.guard].type);
    Value* flag = base.part(module_.i32(*expr.guard)).load(builder_, type);
    ir::add_check(builder_, convert(builder_, flag, module_.types.boolean()), {.text = expr.text});
  }
  Place result = base.part(module_.i32(expr.index));
  if (expr.operands[0]->type->custom_sum) result.with_custom_sum = expr.operands[0]->type;
  return result;
}

Place Body::indexed(const Expr& expr) {
  const typed::Type& type = *expr.operands[0]->type;
  const Place base = place(*expr.operands[0]);
  Value* index = builder_.convert(value(*expr.operands[1]),
                                  is_signed(expr.operands[1]->type->scalar) ? ScalarKind::I32 : ScalarKind::U32);
  const bool is_one_scalar = type.kind == typed::TypeKind::Vector && type.length == 1;
  // These make no access that has the index in its path.
  if (module_.has_checks && (is_one_scalar || type.length == 0 || !base.components.empty())) {
    Value* length = module_.u32(type.length);
    Value* position = convert(builder_, index, length->type());
    Value* is_inside = apply_elementwise(builder_, Op::Lt, module_.types.boolean(), {position, length});
    ir::add_check(builder_, is_inside, ir::Fault::of_index({}), {position, length});
  }
  if (is_one_scalar) return base;
  if (type.length == 0) return {.root = builder_.variable(type_of(expr.type))};
  return base.part(index);
}

Value* Body::compute(const Expr& expr) {
  const ir::Type* type = type_of(expr.type);
  switch (expr.kind) {
    case ExprKind::Constant:
      return type->is_float() ? module_.real(type, expr.real) : module_.integer(type, expr.integer);
    case ExprKind::Zero:
    case ExprKind::String: return module_.zero(type);
    case ExprKind::Construct:
    case ExprKind::Compose: return construct(expr);
    case ExprKind::Convert: {
      Value* original = value(*expr.operands[0]);
      Value* converted = convert(builder_, original, type);
      return expr.narrows_index ? check_narrowed_index(builder_, converted, original) : converted;
    }
    case ExprKind::Broadcast: return broadcast(builder_, type, value(*expr.operands[0]));
    case ExprKind::Operator: return operate(expr);
    case ExprKind::Conditional: return conditional(expr);
    case ExprKind::Let: let(expr); return module_.zero(type);
    case ExprKind::Assign: {
      const Place target = place(*expr.operands[0]);
      Value* assigned = value(*expr.operands[1]);
      target.store(builder_, assigned);
      return assigned;
    }
    default: throw InternalError("an expression of this kind is a place");
  }
}

Value* Body::operate(const Expr& expr) {
  const Op op = to_op(expr.op);
  const Values operands = values(expr.operands);
  Value* result = apply_elementwise(builder_, op, type_of(expr.type), operands);
  return op == Op::Div || op == Op::Rem ? check_division(builder_, result, operands[0], operands[1]) : result;
}

Value* Body::construct(const Expr& expr) {
  const ir::Type* type = type_of(expr.type);
  // The elements that a list leaves out are one expression, repeated. Millions of them must not be lowered one by one.
  constexpr ptrdiff_t most_repeats = 1 << 16;
  if (std::ssize(expr.operands) > most_repeats && expr.operands.end()[-most_repeats] == expr.operands.back()) {
    const auto padding = llvm::find(expr.operands, expr.operands.back());
    const Values given = values(std::vector(expr.operands.begin(), padding));
    Value* array = builder_.splat(type, value(**padding));
    for (size_t at = 0; at < given.size(); ++at) array = builder_.insert(array, given[at], {module_.i32(at)});
    return array;
  }
  Values parts = values(expr.operands);
  if (expr.kind == ExprKind::Construct) {
    if (context_.types.has_carrier(*expr.type)) parts.push_back(module_.zero(type->fields.back().type));
    return builder_.construct(type, parts);
  }
  const auto is_row = [&](const Value* part) { return part->type() == type->element; };
  if (type->is_array() && llvm::all_of(parts, is_row)) return builder_.construct(type, parts);
  Values scalars;
  for (Value* part : parts) append_scalars(builder_, part, scalars);
  ir::ArrayRef<Value*> rest = scalars;
  return take_scalars(builder_, type, rest);
}

Value* Body::conditional(const Expr& expr) {
  Value* condition = value(*expr.operands[0]);
  if (const auto known = ir::constant_integer(condition)) return value(*expr.operands[*known ? 1 : 2]);

  // A throw may jump out of an arm, and then the `if` can have no result.
  const bool is_void = expr.type->kind == typed::TypeKind::Void;
  Value* variable = usage_.has_try && !is_void ? builder_.variable(type_of(expr.type)) : nullptr;
  const bool yields = !is_void && !variable;
  ir::Instruction& choice = builder_.branch(condition, ir::TypeList(yields ? 1 : 0, type_of(expr.type)));
  for (size_t arm = 0; arm < 2; ++arm) {
    fill(choice.region(arm), [&] {
      Value* chosen = value(*expr.operands[arm + 1]);
      if (variable) builder_.store(variable, chosen);
      return Values(yields ? 1 : 0, chosen);
    });
  }
  return yields ? choice.result() : variable ? builder_.load(variable) : zero(expr.type);
}

void Body::let(const Expr& expr) {
  if (expr.variable->storage != typed::Storage::Alias) return declare(*expr.variable, value(*expr.operands[0]));
  Place named = place(*expr.operands[0]);
  if (named.root->type()->is_pointer() || !usage_.stored.contains(expr.variable)) {
    variables_[expr.variable] = std::move(named);
  } else {
    declare(*expr.variable, named.load(builder_, type_of(expr.variable->type)));
  }
}

}  // namespace ombre::lower
