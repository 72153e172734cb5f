#include "check/constants.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/half.h"
#include "check/conformance.h"
#include "check/layout.h"
#include "check/signatures.h"
#include "check/statements.h"
#include "check/substitution.h"
#include "check/witnesses.h"

namespace ombre::check {
namespace {

/// A larger expression of generic parameters is left for the IR to fold.
constexpr uint32_t max_symbolic_weight = 80;

/// A scalar: an integer, which may be symbolic, or else a real number.
struct Value {
  const Type* term = nullptr;
  double real = 0;
};
using Folded = std::optional<Value>;

struct FoldedVariables : std::unordered_map<const Variable*, Folded> {};

template <class Number>
std::optional<bool> compare(Operator op, Number a, Number b) {
  switch (op) {
    case Operator::Eq: return a == b;
    case Operator::Ne: return a != b;
    case Operator::Lt: return a < b;
    case Operator::Le: return a <= b;
    case Operator::Gt: return a > b;
    case Operator::Ge: return a >= b;
    default: return std::nullopt;
  }
}

/// The divisor is not zero. A shift takes all of its count, as that of a constant does in Slang.
int64_t compute(Operator op, int64_t a, int64_t b, bool is_unsigned) {
  auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  switch (op) {
    case Operator::Add: return x + y;
    case Operator::Sub: return x - y;
    case Operator::Mul: return x * y;
    case Operator::Div: return is_unsigned ? x / y : b == -1 ? 0 - x : a / b;
    case Operator::Rem: return is_unsigned ? x % y : b == -1 ? 0 : a % b;
    case Operator::Neg: return 0 - x;
    case Operator::And: return a & b;
    case Operator::Or: return a | b;
    case Operator::Xor: return a ^ b;
    case Operator::Not: return ~a;
    case Operator::Shl: return b > 63 ? 0 : x << (y & 63);
    case Operator::Shr:
      if (b > 63) return is_unsigned ? 0 : a >> 63;
      return is_unsigned ? x >> (y & 63) : a >> (y & 63);
    default: return is_unsigned ? *compare(op, x, y) : *compare(op, a, b);
  }
}

bool is_division_by_zero(Operator op, const Arguments& operands) {
  return (op == Operator::Div || op == Operator::Rem) && operands[1]->is(TypeKind::Integer) && operands[1]->value == 0;
}

/// Enough algebra that `N + 1`, `1 + N` and `N + 2 - 1` are one value.
const Type* simplify_operation(Checker& c, Operator op, Arguments operands) {
  auto is_known = [](const Type* operand) { return operand->is(TypeKind::Integer); };
  if (op == Operator::Select && is_known(operands[0])) return operands[operands[0]->value ? 1 : 2];
  if (is_division_by_zero(op, operands)) return c.types.integer(0);
  if (std::all_of(operands.begin(), operands.end(), is_known)) {
    return c.types.integer(compute(op, operands[0]->value, operands.back()->value, false));
  }
  if (op == Operator::Sub && is_known(operands[1])) {
    return simplify_operation(c, Operator::Add, {operands[0], simplify_operation(c, Operator::Neg, {operands[1]})});
  }
  if (op == Operator::Add || op == Operator::Mul) {
    if (is_known(operands[0]) || (!is_known(operands[1]) && to_string(operands[1]) < to_string(operands[0]))) {
      std::swap(operands[0], operands[1]);
    }
    const Type* left = operands[0];
    if (operands[1] == c.types.integer(op == Operator::Add ? 0 : 1)) return left;
    if (is_known(operands[1]) && left->is(TypeKind::Operation) && left->value == static_cast<int64_t>(op) &&
        is_known(left->arguments[1])) {
      const Type* merged = simplify_operation(c, op, {left->arguments[1], operands[1]});
      return simplify_operation(c, op, {left->arguments[0], merged});
    }
  }
  return c.types.get({.kind = TypeKind::Operation, .arguments = operands, .value = static_cast<int64_t>(op)});
}

double round_to(double value, ScalarKind kind) {
  if (kind == ScalarKind::F16) return half_to_double(double_to_half(value));
  return kind == ScalarKind::F32 ? static_cast<float>(value) : value;
}

/// Of an Integer. Otherwise its operands are there only for their effects.
bool asks_about_operand(const Expr* integer) { return !integer->operands.empty() && integer->term->has_opened; }

class Folder {
 public:
  explicit Folder(Checker& c) : c_(c) {}

  Folded fold(const Expr* expr) {
    if (expr->failed()) return Value{c_.types.error()};
    std::optional<ScalarKind> kind = scalar_kind(expr->type);
    if (!kind) return std::nullopt;
    Folded value = fold_scalar(expr);
    // An error is a term, which a real number must not have.
    return value && value->term && is_float(*kind) ? std::nullopt : value;
  }

 private:
  Folded fold_scalar(const Expr* expr) {
    switch (expr->kind) {
      case ExprKind::Integer: return asks_about_operand(expr) ? std::nullopt : Folded(Value{expr->term});
      case ExprKind::Real: return Value{.real = round_to(expr->real, expr->type->scalar)};
      case ExprKind::Zero: return convert(Value{c_.types.integer(0)}, ScalarKind::I32, *scalar_kind(expr->type));
      case ExprKind::Variable: return variable(*expr->variable, expr->arguments);
      case ExprKind::Convert: return conversion(expr);
      case ExprKind::Operator: return operation(expr);
      case ExprKind::Conditional: return choice(expr);
      case ExprKind::Call: return call(expr);
      case ExprKind::Foreign: return under(fold(expr->operands[0]), *expr->owner, expr->arguments);
      default: {
        const Expr* part = known_part(expr);
        return part && part != expr ? fold(part) : std::nullopt;
      }
    }
  }

  std::optional<ScalarKind> scalar_kind(const Type* type) {
    if (type->is(TypeKind::Enum)) type = underlying_type(c_, type);
    return type->is(TypeKind::Scalar) ? std::optional(type->scalar) : std::nullopt;
  }

  Folded under(Folded value, const Decl& owner, const Arguments& arguments) {
    if (value && value->term) value->term = substitute(c_, value->term, {owner, arguments});
    return value;
  }

  const Expr* constant_initializer(Variable& variable) {
    bool is_constant = variable.role == VariableRole::Global ? variable.storage == typed::Storage::Constant
                                                             : variable.role != VariableRole::Parameter;
    return is_constant && !variable.is_mutable ? initializer_of(c_, variable) : nullptr;
  }

  Folded variable(Variable& variable, const Arguments& arguments) {
    if (variable.is_requirement()) return Value{make_type(c_, {TypeKind::Constant, arguments, &variable})};
    const Expr* initializer = constant_initializer(variable);
    if (!initializer) return std::nullopt;
    auto& known = c_.memory<FoldedVariables>();
    auto found = known.find(&variable);
    if (found != known.end()) return under(found->second, variable, arguments);
    Nesting nesting(c_, variable.location);
    return under(fold(initializer), variable, arguments);
  }

  /// The expression that gives an element or a field of a constant aggregate; null if it cannot be told.
  const Expr* known_part(const Expr* expr) {
    if (expr->is(ExprKind::Variable)) {
      const Expr* initializer = expr->arguments.empty() ? constant_initializer(*expr->variable) : nullptr;
      Nesting nesting(c_, expr->location);
      return initializer ? known_part(initializer) : nullptr;
    }
    int64_t index = expr->index;
    if (expr->is(ExprKind::Index)) {
      Folded position = fold(expr->operands[1]);
      if (!position || !position->term->is(TypeKind::Integer)) return nullptr;
      index = position->term->value;
    } else if (expr->is(ExprKind::Swizzle) && expr->components.size() == 1) {
      index = expr->components[0];
    } else if (!expr->is(ExprKind::Field)) {
      return expr;
    }
    const Expr* whole = known_part(expr->operands[0]);
    if (!whole || static_cast<uint64_t>(index) >= whole->operands.size()) return nullptr;
    auto is_part = [&](const Expr* operand) { return operand->type == expr->type; };
    bool has_parts =
        whole->is(ExprKind::Construct) ||
        (whole->is(ExprKind::Compose) && std::all_of(whole->operands.begin(), whole->operands.end(), is_part));
    return has_parts ? known_part(whole->operands[index]) : nullptr;
  }

  /// A symbolic value is kept unwrapped, so that `N + 1` is one length whether it is an int or a uint. That is harmless
  /// under addition and multiplication. What reads the high bits needs this.
  const Type* wrapped(const Type* term, ScalarKind kind) {
    bool is_exact = term->is(TypeKind::Parameter)
                        ? value_type_of(c_, cast<GenericParameter>(*term->decl))->is_scalar(kind)
                        : term->kind >= TypeKind::SizeOf &&
                              (term->is(TypeKind::Is) || (kind != ScalarKind::Bool && byte_size(kind) >= 4));
    return is_exact ? term : make_type(c_, {.kind = TypeKind::Wrap, .arguments = {term}, .scalar = kind});
  }

  Folded symbolic_operation(Operator op, Arguments operands, ScalarKind kind) {
    if (operands[0]->weight + operands.back()->weight > max_symbolic_weight) return std::nullopt;
    if (op == Operator::Shl) operands[1] = wrapped(operands[1], kind);
    if (op == Operator::Div || op == Operator::Rem || op >= Operator::Shr) {
      if (kind == ScalarKind::U64 && op != Operator::Eq && op != Operator::Ne) return std::nullopt;
      for (const Type*& operand : operands) operand = wrapped(operand, kind);
    }
    return Value{make_operation(c_, op, operands)};
  }

  Folded convert(Value value, ScalarKind from, ScalarKind to) {
    if (value.term && !is_float(to)) {
      bool keeps_bits =
          from == to || (from != ScalarKind::Bool && to != ScalarKind::Bool && byte_size(to) == byte_size(from));
      if (value.term->is_generic && keeps_bits) return value;
      const Type* exact = wrapped(value.term, from);
      bool always_fits = from == ScalarKind::Bool || (to != ScalarKind::Bool && byte_size(to) > byte_size(from) &&
                                                      (is_signed(to) || is_unsigned(from)));
      return Value{always_fits ? exact : wrapped(exact, to)};
    }
    if (value.term) {
      if (!value.term->is(TypeKind::Integer)) return std::nullopt;
      int64_t integer = value.term->value;
      value.real = from == ScalarKind::U64 ? static_cast<double>(static_cast<uint64_t>(integer)) : integer;
    }
    if (is_float(to)) return Value{.real = round_to(value.real, to)};
    if (to == ScalarKind::Bool) return Value{c_.types.integer(value.real != 0)};
    if (!(std::abs(value.real) < 0x1p63)) return std::nullopt;
    auto integer = static_cast<int64_t>(value.real);
    return wrap(integer, to) == integer ? Folded(Value{c_.types.integer(integer)}) : std::nullopt;
  }

  Folded conversion(const Expr* expr) {
    Folded operand = fold(expr->operands[0]);
    if (!operand || expr->operands[0]->failed()) return operand;
    return convert(*operand, *scalar_kind(expr->operands[0]->type), *scalar_kind(expr->type));
  }

  Folded real_operation(Operator op, double a, double b, ScalarKind kind) {
    if (std::optional<bool> holds = compare(op, a, b)) return Value{c_.types.integer(*holds)};
    switch (op) {
      case Operator::Add: return Value{.real = round_to(a + b, kind)};
      case Operator::Sub: return Value{.real = round_to(a - b, kind)};
      case Operator::Mul: return Value{.real = round_to(a * b, kind)};
      case Operator::Div: return Value{.real = round_to(a / b, kind)};
      case Operator::Neg: return Value{.real = -a};
      default: return std::nullopt;
    }
  }

  Folded integer_operation(Operator op, Arguments operands, ScalarKind kind, Location location) {
    if (is_division_by_zero(op, operands)) {
      c_.error(location, "division-by-zero", "this divides by zero");
      return Value{c_.types.error()};
    }
    if (op == Operator::Not && kind == ScalarKind::Bool) {
      return Value{make_operation(c_, Operator::Eq, {operands[0], c_.types.integer(0)})};
    }
    if (!operands[0]->is(TypeKind::Integer) || !operands.back()->is(TypeKind::Integer)) {
      return symbolic_operation(op, operands, kind);
    }
    int64_t right = operands.back()->value;
    if ((op == Operator::Shl || op == Operator::Shr) && right < 0) right &= 8 * byte_size(kind) - 1;
    return Value{c_.types.integer(wrap(compute(op, operands[0]->value, right, is_unsigned(kind)), kind))};
  }

  Folded operation(const Expr* expr) {
    if (expr->op == Operator::Select) return choice(expr);
    Folded left = fold(expr->operands[0]);
    Folded right = left && expr->operands.size() == 2 ? fold(expr->operands[1]) : left;
    if (!right) return std::nullopt;
    ScalarKind kind = *scalar_kind(expr->operands[0]->type);
    if (is_float(kind)) return real_operation(expr->op, left->real, right->real, kind);
    Arguments operands = {left->term, right->term};
    operands.resize(expr->operands.size());
    return integer_operation(expr->op, operands, kind, expr->location);
  }

  Folded choice(const Expr* expr) {
    Folded condition = fold(expr->operands[0]);
    if (!condition) return std::nullopt;
    if (condition->term->is(TypeKind::Integer)) return fold(expr->operands[condition->term->value ? 1 : 2]);
    Folded a = fold(expr->operands[1]), b = fold(expr->operands[2]);
    if (!a || !b || !a->term || a->term->weight + b->term->weight > max_symbolic_weight) return std::nullopt;
    return Value{make_operation(c_, Operator::Select, {condition->term, a->term, b->term})};
  }

  Folded call(const Expr* expr) {
    std::string_view name = expr->callee.function->name;
    if (!expr->callee.function->is_in_prelude() || (name != "min" && name != "max" && name != "abs"))
      return std::nullopt;
    Folded a = fold(expr->operands[0]), b = fold(expr->operands.back());
    if (!a || !b || !a->term || expr->type->is_scalar(ScalarKind::U64)) return std::nullopt;
    if (a->term->weight + b->term->weight > max_symbolic_weight / 2) return std::nullopt;
    ScalarKind kind = expr->type->scalar;
    if (name == "abs" && !is_signed(kind)) return a;
    a->term = wrapped(a->term, kind);
    const Type* other = wrapped(name == "abs" ? make_operation(c_, Operator::Neg, {a->term}) : b->term, kind);
    const Type* is_first = make_operation(c_, name == "min" ? Operator::Lt : Operator::Gt, {a->term, other});
    return Value{make_operation(c_, Operator::Select, {is_first, a->term, other})};
  }

  Checker& c_;
};

/// Finds what keeps an expression from being evaluated ahead of time, looking into the functions that it calls.
class RuntimeSearch {
 public:
  explicit RuntimeSearch(Checker& c) : c_(c) {}

  const Expr* find(const Expr* expr, bool is_in_callee) {
    if (expr->is(ExprKind::Integer) && !asks_about_operand(expr)) return nullptr;
    if (expr->is(ExprKind::Variable) && is_runtime(*expr->variable, is_in_callee)) return expr;
    if (expr->is(ExprKind::Call) && is_runtime(*expr->callee.function)) return expr;
    for (const Expr* operand : expr->operands) {
      if (const Expr* found = find(operand, is_in_callee)) return found;
    }
    return nullptr;
  }

 private:
  bool is_runtime(const Variable& variable, bool is_in_callee) {
    if (variable.is_local()) return !is_in_callee && !variable.name.empty();
    return variable.role == VariableRole::Global && variable.storage != typed::Storage::Constant &&
           variable.storage != typed::Storage::Specialization;
  }

  bool is_runtime(Function& function) {
    if (function.is_in_prelude() || !visited_.insert(&function).second) return false;
    Nesting nesting(c_, function.location);
    const Body* body = body_of(c_, function);
    return body && is_runtime(body->block);
  }

  bool is_runtime(const Stmt* stmt) {
    if (!stmt) return false;
    return (stmt->value && find(stmt->value, true)) || (stmt->step && find(stmt->step, true)) ||
           is_runtime(stmt->body) || is_runtime(stmt->otherwise) ||
           std::any_of(stmt->children.begin(), stmt->children.end(), [&](Stmt* child) { return is_runtime(child); });
  }

  Checker& c_;
  std::set<const Function*> visited_;
};

}  // namespace

const Type* fold(Checker& c, const Expr* expr) {
  Folded value = Folder(c).fold(expr);
  return value ? value->term : nullptr;
}

const Type* require_constant(Checker& c, const Expr* expr) {
  if (const Type* term = fold(c, expr)) return term;
  c.error(expr->location, "expected-constant", "this must be an integer that is known at compile time");
  return c.types.error();
}

void remember_constant(Checker& c, Variable& variable) {
  Folded value = Folder(c).fold(variable.initializer);
  c.memory<FoldedVariables>()[&variable] = value;
}

const Type* make_operation(Checker& c, Operator op, Arguments operands) {
  return make_type(c, {.kind = TypeKind::Operation, .arguments = operands, .value = static_cast<int64_t>(op)});
}

const Type* simplify_value(Checker& c, Type value) {
  const Arguments& parts = value.arguments;
  switch (value.kind) {
    case TypeKind::Operation: return simplify_operation(c, static_cast<Operator>(value.value), parts);
    case TypeKind::Wrap:
      if (parts[0]->is(TypeKind::Integer)) return c.types.integer(wrap(parts[0]->value, value.scalar));
      if (parts[0]->is(TypeKind::Wrap) && parts[0]->scalar == value.scalar) return parts[0];
      break;
    case TypeKind::Constant:
      if (parts.back()->is_abstract() || parts.back()->is_interface()) break;
      return witness_constant(c, cast<Variable>(*value.decl), parts);
    case TypeKind::SizeOf:
    case TypeKind::AlignOf:
      if (std::optional<Layout> layout = natural_layout(c, parts[0], static_cast<LayoutRule>(value.value))) {
        return c.types.integer(value.is(TypeKind::SizeOf) ? layout->size : layout->alignment);
      }
      break;
    case TypeKind::CountOf: {
      const Arguments& elements = parts[0]->arguments;
      if (parts[0]->is(TypeKind::Expand)) return make_type(c, {TypeKind::CountOf, {elements[1]}});
      auto is_pack = [](const Type* element) { return element->is_pack(); };
      if (!parts[0]->is(TypeKind::Pack) || std::any_of(elements.begin(), elements.end(), is_pack)) break;
      return c.types.integer(elements.size());
    }
    case TypeKind::Is:
      if (parts[0] == parts[1]) return c.types.integer(1);
      if (parts[0]->is_generic || parts[1]->is_generic) break;
      return c.types.integer(parts[1]->is_interface() && conforms(c, parts[0], parts[1]));
    default: break;
  }
  return c.types.get(std::move(value));
}

int64_t wrap(int64_t value, ScalarKind kind) {
  if (kind == ScalarKind::Bool) return value != 0;
  uint32_t unused_bits = 64 - 8 * byte_size(kind);
  uint64_t shifted = static_cast<uint64_t>(value) << unused_bits;
  return is_signed(kind) ? static_cast<int64_t>(shifted) >> unused_bits : static_cast<int64_t>(shifted >> unused_bits);
}

const Expr* find_runtime_part(Checker& c, const Expr* expr) { return RuntimeSearch(c).find(expr, false); }

}  // namespace ombre::check
