#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/builder.h"

namespace ombre::gpu {

/// Arithmetic on scalars of the IR, written with C++'s operators. Nothing is emitted until `write`, so the order of
/// the instructions does not depend on the order in which a C++ compiler evaluates operands.
///
/// A plain number takes the type of the other operands. A part that is used twice is written once, so two regions must
/// not share a part that is still unwritten.
class Formula {
 public:
  Formula(ir::Value* value);
  Formula(double number);
  Formula(int number) : Formula(double(number)) {}
  /// An elementwise op.
  Formula(ir::Op op, std::vector<Formula> operands);
  /// A call of a function with one result.
  Formula(ir::Function& callee, std::vector<Formula> arguments);
  static Formula integer(ScalarKind kind, uint64_t bits);

  ScalarKind kind() const;
  Formula to(ScalarKind kind) const;
  Formula bits_as(ScalarKind kind) const;
  /// `number`, in the type of this formula.
  Formula like(double number) const;

  ir::Value* write(ir::Builder& builder) const;

  friend Formula operator+(const Formula& a, const Formula& b) { return {ir::Op::Add, {a, b}}; }
  friend Formula operator-(const Formula& a, const Formula& b) { return {ir::Op::Sub, {a, b}}; }
  friend Formula operator*(const Formula& a, const Formula& b) { return {ir::Op::Mul, {a, b}}; }
  friend Formula operator/(const Formula& a, const Formula& b) { return {ir::Op::Div, {a, b}}; }
  friend Formula operator%(const Formula& a, const Formula& b) { return {ir::Op::Rem, {a, b}}; }
  friend Formula operator&(const Formula& a, const Formula& b) { return {ir::Op::And, {a, b}}; }
  friend Formula operator|(const Formula& a, const Formula& b) { return {ir::Op::Or, {a, b}}; }
  friend Formula operator<<(const Formula& a, const Formula& b) { return {ir::Op::Shl, {a, b}}; }
  friend Formula operator>>(const Formula& a, const Formula& b) { return {ir::Op::Shr, {a, b}}; }
  friend Formula operator<(const Formula& a, const Formula& b) { return {ir::Op::Lt, {a, b}}; }
  friend Formula operator>(const Formula& a, const Formula& b) { return {ir::Op::Gt, {a, b}}; }
  friend Formula operator-(const Formula& a) { return {ir::Op::Neg, {a}}; }
  friend Formula equals(const Formula& a, const Formula& b) { return {ir::Op::Eq, {a, b}}; }
  friend Formula magnitude(const Formula& a) { return {ir::Op::Abs, {a}}; }
  friend Formula least(const Formula& a, const Formula& b) { return {ir::Op::Min, {a, b}}; }
  friend Formula greatest(const Formula& a, const Formula& b) { return {ir::Op::Max, {a, b}}; }
  friend Formula either(const Formula& condition, const Formula& a, const Formula& b) {
    return {ir::Op::Select, {condition, a, b}};
  }
  friend Formula negated_if(const Formula& condition, const Formula& a) { return either(condition, -a, a); }

 private:
  struct Node;
  explicit Formula(Node node);

  std::shared_ptr<Node> node_;
};

/// How the bits of a float or a double are laid out.
struct FloatFormat {
  explicit FloatFormat(ScalarKind kind)
      : real(kind),
        is_double(kind == ScalarKind::F64),
        word(is_double ? ScalarKind::U64 : ScalarKind::U32),
        signed_word(is_double ? ScalarKind::I64 : ScalarKind::I32),
        width(is_double ? 64 : 32),
        fraction_bits(is_double ? 52 : 23),
        exponent_bias(is_double ? 1023 : 127) {}

  /// Also true of a negative zero.
  Formula is_negative(const Formula& x) const { return x.bits_as(signed_word) < 0; }

  ScalarKind real;
  bool is_double;
  ScalarKind word;
  ScalarKind signed_word;
  int width;
  int fraction_bits;
  int exponent_bias;
};

}  // namespace ombre::gpu
