#include "passes/apply_identities.h"

#include <bit>
#include <cmath>

#include "analysis/conditions.h"
#include "analysis/ranges.h"
#include "ir/evaluate.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

constexpr double max_multiplied_power = 8;

/// The number that a constant has in every component.
std::optional<Scalar> repeated_number(const Value* value) {
  const auto* constant = dyn_cast<Constant>(value);
  if (!constant) return std::nullopt;
  if (constant->parts().empty()) return to_scalar(*constant);
  return llvm::is_splat(constant->parts()) ? std::optional(to_scalar(*constant->parts().front())) : std::nullopt;
}

/// For -1 a value of any integer kind needs all bits set, and a bool needs to be true.
bool is_number(const Value* value, int number) {
  std::optional<Scalar> scalar = repeated_number(value);
  if (!scalar) return false;
  return is_float(scalar->kind) ? scalar->real == number
                                : scalar->integer == make_integer(scalar->kind, number).integer;
}

std::optional<int> exponent_of_two(const Value* value) {
  std::optional<Scalar> number = repeated_number(value);
  if (!number || number->integer <= 0 || !std::has_single_bit<uint64_t>(number->integer)) return std::nullopt;
  return std::countr_zero<uint64_t>(number->integer);
}

/// The operand of the `op` that defines `value`, or null.
Value* operand_of(const Value* value, Op op) {
  const Instruction* definition = defined_by(value, op);
  return definition ? definition->operand(0) : nullptr;
}

/// The instruction that defines `value`, if it adds or subtracts a constant.
const Instruction* as_offset(const Value* value) {
  const Instruction* sum = value->definition();
  return sum && (sum->is(Op::Add) || sum->is(Op::Sub)) && isa<Constant>(sum->operand(1)) ? sum : nullptr;
}

bool is_nonnegative(const Value* value) { return is_unsigned(value->type()->scalar) || range_of(value).least >= 0; }

/// Whether every component is known to be finite and not zero, looking through at most `depth` instructions.
bool is_ordinary_number(const Value* value, int depth = 4) {
  auto are_ordinary = [&](auto values) {
    return llvm::all_of(values, [&](const Value* part) { return is_ordinary_number(part, depth - 1); });
  };
  if (const auto* constant = dyn_cast<Constant>(value)) {
    if (!constant->parts().empty()) return are_ordinary(constant->parts());
    return !constant->is_zero() && std::isnormal(constant->as_real());
  }
  const Instruction* definition = value->definition();
  if (!definition || depth == 0) return false;
  if (definition->is(Op::Select)) return are_ordinary(definition->operands(1));
  bool keeps_numbers = definition->is(Op::Neg) || definition->is(Op::Splat) || definition->is(Op::Construct);
  return keeps_numbers && are_ordinary(definition->operands());
}

/// What `a comparison b` gives for all numbers in these ranges, if they agree.
std::optional<bool> compare_ranges(Op comparison, Range a, Range b) {
  if (a == Range{} || b == Range{}) return std::nullopt;
  bool may_be_less = a.least < b.greatest;
  bool may_be_greater = a.greatest > b.least;
  bool may_be_equal = a.least <= b.greatest && b.least <= a.greatest;
  auto may_hold = [&](Op op) {
    return (may_be_less && (op == Op::Lt || op == Op::Le || op == Op::Ne)) ||
           (may_be_greater && (op == Op::Gt || op == Op::Ge || op == Op::Ne)) ||
           (may_be_equal && (op == Op::Eq || op == Op::Le || op == Op::Ge));
  };
  bool may_be_true = may_hold(comparison);
  return may_be_true == may_hold(negated(comparison)) ? std::nullopt : std::optional(may_be_true);
}

/// Each method gives a simpler value for an instruction of its op, or null.
class Identities {
 public:
  explicit Identities(Instruction& instruction)
      : instruction_(instruction),
        build_(Builder::before(instruction)),
        op_(instruction.op()),
        type_(instruction.type()),
        a_(instruction.operand(0)),
        b_(instruction.operand(instruction.operand_count() - 1)) {}

  Value* simpler() {
    bool is_comparison = info(op_).rule == TypeRule::Compare;
    if ((is_comparison || has(op_, Commutative)) && isa<Constant>(a_) && !isa<Constant>(b_)) {
      return build_.apply(mirrored(op_), {b_, a_});
    }
    if (is_comparison) return comparison();
    switch (op_) {
      case Op::Add: return sum();
      case Op::Sub: return difference();
      case Op::Mul: return product();
      case Op::Div: return type_->is_float() ? real_quotient() : integer_quotient();
      case Op::StrongMul:
      case Op::StrongDiv: return strong_result();
      case Op::Rem: return type_->is_float() ? nullptr : integer_remainder();
      case Op::Neg: return negation();
      case Op::Abs: return magnitude();
      case Op::Min:
      case Op::Max: return extreme();
      case Op::And: return conjunction(0);
      case Op::Or: return conjunction(-1);
      case Op::Xor: return exclusive_or();
      case Op::Not: return complement();
      case Op::Shl:
      case Op::Shr: return is_zero(a_) || is_zero(b_) ? a_ : nullptr;
      case Op::Select: return selection(instruction_.operand(1));
      case Op::Convert: return conversion();
      case Op::Bitcast: return bitcast();
      case Op::Pow: return power();
      default: return has(op_, Stepwise) && a_->definition() && a_->definition()->has(Stepwise) ? a_ : nullptr;
    }
  }

 private:
  Value* integer(int64_t value) { return build_.module().integer(type_, value); }
  Value* logical_not(Value* value) { return build_.apply(Op::Not, {value}); }

  /// `(x inner c) op d` as `x inner (c combine d)`, for constants `c` and `d`.
  Value* gather_constants(Op inner_op, Op combine) {
    const Instruction* inner = defined_by(a_, inner_op);
    if (type_->is_float() || !inner || !isa<Constant>(b_) || !isa<Constant>(inner->operand(1))) return nullptr;
    if (isa<Constant>(inner->operand(0))) return nullptr;
    return build_.apply(inner_op, {inner->operand(0), build_.apply(combine, {inner->operand(1), b_})});
  }

  Value* sum() {
    if (is_number(b_, 0)) return a_;
    if (Value* x = operand_of(b_, Op::Neg)) return build_.sub(a_, x);
    if (Value* x = operand_of(a_, Op::Neg)) return build_.sub(b_, x);
    if (type_->is_float()) return nullptr;
    for (auto [first, second] : {std::pair(a_, b_), std::pair(b_, a_)}) {
      const Instruction* inner = defined_by(first, Op::Sub);
      if (inner && inner->operand(1) == second) return inner->operand(0);
    }
    Value* gathered = gather_constants(Op::Add, Op::Add);
    if (!gathered) gathered = gather_constants(Op::Sub, Op::Sub);
    if (!gathered) gathered = add_constant_last(a_, b_);
    return gathered ? gathered : add_constant_last(b_, a_);
  }

  /// `(x + c) + y` as `(x + y) + c`, so that the indices of neighbouring elements share all but their last step. A
  /// loop's own step is left whole, for `count_loops` to find.
  Value* add_constant_last(Value* first, Value* second) {
    const Instruction* offset = as_offset(first);
    bool is_carried = second->is_argument() && second->region()->parent() && second->index() > 0;
    if (!offset || isa<Constant>(second) || is_carried) return nullptr;
    return build_.apply(offset->op(), {build_.add(offset->operand(0), second), offset->operand(1)});
  }

  Value* difference() {
    if (is_number(b_, 0)) return a_;
    if (Value* x = operand_of(b_, Op::Neg)) return build_.add(a_, x);
    if (type_->is_float()) return nullptr;
    if (a_ == b_) return integer(0);
    if (is_zero(a_)) return build_.neg(b_);
    if (const Instruction* inner = defined_by(a_, Op::Add)) {
      if (inner->operand(1) == b_) return inner->operand(0);
      if (inner->operand(0) == b_) return inner->operand(1);
    }
    if (const Instruction* inner = defined_by(b_, Op::Sub); inner && inner->operand(0) == a_) return inner->operand(1);
    Value* gathered = gather_constants(Op::Add, Op::Sub);
    return gathered ? gathered : gather_constants(Op::Sub, Op::Add);
  }

  /// Of a float product or quotient. A sign moves outwards, until a constant, a sum or another sign takes it in.
  Value* move_signs() {
    Value* x = operand_of(a_, Op::Neg);
    Value* y = operand_of(b_, Op::Neg);
    if (x && (y || isa<Constant>(b_))) return build_.apply(op_, {x, y ? y : build_.neg(b_)});
    if (y && isa<Constant>(a_)) return build_.apply(op_, {build_.neg(a_), y});
    if (x && a_->has_one_use()) return build_.neg(build_.apply(op_, {x, b_}));
    if (y && b_->has_one_use()) return build_.neg(build_.apply(op_, {a_, y}));
    return nullptr;
  }

  Value* product() {
    if (is_number(b_, 1)) return a_;
    if (is_number(b_, -1)) return build_.neg(a_);
    if (type_->is_float()) return move_signs();
    if (const Instruction* offset = as_offset(a_); offset && isa<Constant>(b_)) {
      Value* scaled = build_.mul(offset->operand(0), b_);
      return build_.apply(offset->op(), {scaled, build_.mul(offset->operand(1), b_)});
    }
    return is_zero(b_) ? b_ : gather_constants(Op::Mul, Op::Mul);
  }

  /// A strong op differs from the plain one only if each operand is a zero, an infinity or a NaN.
  Value* strong_result() {
    bool is_product = op_ == Op::StrongMul;
    if (is_number(a_, 0) || (is_product && is_number(b_, 0))) return build_.module().zero(type_);
    if (is_ordinary_number(a_) || is_ordinary_number(b_) || (is_product && a_ == b_)) {
      return build_.apply(is_product ? Op::Mul : Op::Div, {a_, b_});
    }
    return move_signs();
  }

  Value* real_quotient() {
    std::optional<Scalar> divisor = repeated_number(b_);
    int exponent = 0;
    if (!divisor || std::fabs(std::frexp(divisor->real, &exponent)) != 0.5) return move_signs();
    // The reciprocal must be a normal number, since some devices flush the others.
    int max_exponent = type_->scalar == ScalarKind::F16 ? 13 : 125;
    return std::abs(exponent) > max_exponent ? nullptr : build_.mul(a_, build_.module().real(type_, 1 / divisor->real));
  }

  Value* integer_quotient() {
    if (is_number(b_, 1) || is_zero(a_)) return a_;
    std::optional<int> exponent = exponent_of_two(b_);
    return exponent && is_nonnegative(a_) ? build_.apply(Op::Shr, {a_, integer(*exponent)}) : nullptr;
  }

  Value* integer_remainder() {
    if (is_number(b_, 1)) return integer(0);
    if (!is_nonnegative(a_)) return nullptr;
    if (compare_ranges(Op::Lt, range_of(a_), range_of(b_)) == true) return a_;
    return exponent_of_two(b_) ? build_.apply(Op::And, {a_, build_.sub(b_, integer(1))}) : nullptr;
  }

  Value* negation() {
    if (Value* x = operand_of(a_, Op::Neg)) return x;
    const Instruction* inner = defined_by(a_, Op::Mul);
    if (!inner || !a_->has_one_use() || !isa<Constant>(inner->operand(1))) return nullptr;
    return build_.mul(inner->operand(0), build_.neg(inner->operand(1)));
  }

  Value* magnitude() {
    if (defined_by(a_, Op::Abs) || (type_->is_integer() && is_nonnegative(a_))) return a_;
    Value* x = operand_of(a_, Op::Neg);
    return x ? build_.apply(Op::Abs, {x}) : nullptr;
  }

  Value* extreme() {
    if (a_ == b_) return a_;
    if (const Instruction* inner = defined_by(a_, op_); inner && inner->operand(1) == b_) return a_;
    if (type_->is_float()) return nullptr;
    Op keeps_first = op_ == Op::Min ? Op::Le : Op::Ge;
    Range a = range_of(a_);
    Range b = range_of(b_);
    if (compare_ranges(keeps_first, a, b) == true) return a_;
    return compare_ranges(keeps_first, b, a) == true ? b_ : nullptr;
  }

  /// Of `and`, which `absorbing` = 0 decides alone, and of `or`, which -1 does.
  Value* conjunction(int absorbing) {
    if (is_number(b_, absorbing)) return b_;
    if (is_number(b_, ~absorbing) || a_ == b_) return a_;
    for (auto [first, second] : {std::pair(a_, b_), std::pair(b_, a_)}) {
      if (operand_of(first, Op::Not) == second) return integer(absorbing);
      const Instruction* inner = first->definition();
      if (!inner || !(inner->is(Op::And) || inner->is(Op::Or))) continue;
      if (inner->operand(0) == second || inner->operand(1) == second) return inner->is(op_) ? first : second;
    }
    std::optional<int64_t> mask = op_ == Op::And ? constant_integer(b_) : std::nullopt;
    if (mask > 0 && std::has_single_bit(static_cast<uint64_t>(*mask) + 1) && Range{0, *mask}.contains(range_of(a_))) {
      return a_;
    }
    if (mask > 0 && static_cast<int>(std::bit_width(static_cast<uint64_t>(*mask))) <= low_zero_bits(a_))
      return integer(0);
    return gather_constants(op_, op_);
  }

  Value* exclusive_or() {
    if (is_zero(b_)) return a_;
    if (a_ == b_) return integer(0);
    return is_number(b_, -1) ? logical_not(a_) : gather_constants(op_, op_);
  }

  Value* complement() {
    if (Value* x = operand_of(a_, Op::Not)) return x;
    const Instruction* inner = a_->definition();
    if (!inner || info(inner->op()).rule != TypeRule::Compare || !a_->has_one_use()) return nullptr;
    bool is_ordering = !inner->has(Commutative);
    if (is_ordering && inner->operand(0)->type()->is_float()) return nullptr;
    return build_.apply(negated(inner->op()), inner->operands());
  }

  Value* comparison() {
    if (a_->type()->is_float()) return nullptr;
    if (a_ == b_) return integer(op_ == Op::Eq || op_ == Op::Le || op_ == Op::Ge);
    if (std::optional<bool> known = compare_ranges(op_, range_of(a_), range_of(b_))) return integer(*known);
    if (!repeated_number(b_)) return nullptr;
    if (a_->type()->is_bool() && has(op_, Commutative)) return is_zero(b_) == (op_ == Op::Ne) ? a_ : logical_not(a_);
    const Instruction* choice = defined_by(a_, Op::Select);
    if (!choice || !isa<Constant>(choice->operand(1)) || !isa<Constant>(choice->operand(2))) return nullptr;
    Value* if_true = build_.apply(op_, {choice->operand(1), b_});
    Value* if_false = build_.apply(op_, {choice->operand(2), b_});
    return build_.apply(Op::Select, {choice->operand(0), if_true, if_false});
  }

  Value* selection(Value* if_true) {
    Value* if_false = b_;
    if (if_true == if_false || is_number(a_, 1)) return if_true;
    if (is_zero(a_)) return if_false;
    if (Value* opposite = operand_of(a_, Op::Not)) return build_.apply(op_, {opposite, if_false, if_true});
    if (operand_of(if_true, Op::Select) == a_) return build_.apply(op_, {a_, if_true->definition()->operand(1), b_});
    if (operand_of(b_, Op::Select) == a_) return build_.apply(op_, {a_, if_true, b_->definition()->operand(2)});
    if (!type_->is_bool()) return nullptr;
    if (is_zero(if_false) || if_false == a_) return build_.apply(Op::And, {a_, if_true});
    if (is_number(if_true, 1) || if_true == a_) return build_.apply(Op::Or, {a_, if_false});
    if (is_zero(if_true)) return build_.apply(Op::And, {logical_not(a_), if_false});
    return is_number(if_false, 1) ? build_.apply(Op::Or, {logical_not(a_), if_true}) : nullptr;
  }

  Value* conversion() {
    if (a_->type() == type_) return a_;
    Value* source = operand_of(a_, Op::Convert);
    if (!source || source->type()->is_float() || !a_->type()->is_integer()) return nullptr;
    ScalarKind middle = a_->type()->scalar;
    bool keeps_low_bits = type_->is_integer() && byte_size(middle) >= byte_size(type_->scalar);
    bool keeps_value = byte_size(middle) < 8 && full_range(middle).contains(range_of(source));
    // Vector units convert signed integers to floats faster, so a step that makes one signed stays.
    bool is_better = !type_->is_float() || !is_unsigned(source->type()->scalar);
    return keeps_low_bits || (keeps_value && is_better) ? build_.convert(source, type_->scalar) : nullptr;
  }

  Value* bitcast() {
    if (a_->type() == type_) return a_;
    if (a_->type()->is_integer() && type_->is_integer()) return build_.convert(a_, type_->scalar);
    // A trip through an integer drops the derivative.
    if (is_held_by_autodiff(instruction_)) return nullptr;
    Value* source = operand_of(a_, Op::Bitcast);
    return source && source->type() == type_ ? source : nullptr;
  }

  Value* power() {
    std::optional<Scalar> exponent = repeated_number(b_);
    if (!exponent || exponent->real != std::floor(exponent->real)) return nullptr;
    if (exponent->real == 0) return build_.module().real(type_, 1);
    return exponent->real > 0 && exponent->real <= max_multiplied_power ? multiplied(exponent->real) : nullptr;
  }

  Value* multiplied(int exponent) {
    if (exponent == 1) return a_;
    if (exponent % 2 == 1) return build_.mul(multiplied(exponent - 1), a_);
    Value* root = multiplied(exponent / 2);
    return build_.mul(root, root);
  }

  Instruction& instruction_;
  Builder build_;
  Op op_;
  const Type* type_;
  /// The first and the last operand.
  Value* a_;
  Value* b_;
};

}  // namespace

bool apply_identities(Instruction& instruction) {
  if (instruction.is(Op::Detach)) {
    return defined_by(instruction.operand(0), Op::Detach) && replace(instruction, instruction.operand(0));
  }
  return is_elementwise(instruction.op()) && replace(instruction, Identities(instruction).simpler());
}

bool apply_identities(Module& module) { return rewrite(module, apply_identities); }

}  // namespace ombre
