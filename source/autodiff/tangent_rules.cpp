#include "autodiff/tangent_rules.h"

#include <fmt/core.h>

#include "autodiff/dependence.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Arithmetic in which null is a zero that is known while compiling, and so costs nothing.
struct Symbolic {
  Value* add(Value* a, Value* b) const { return !a ? b : !b ? a : builder.add(a, b); }
  Value* sub(Value* a, Value* b) const { return !b ? a : !a ? builder.neg(b) : builder.sub(a, b); }
  Value* scale(Value* tangent, Value* factor) const { return tangent ? builder.strong_mul(tangent, factor) : nullptr; }

  Builder& builder;
};

/// Zero in place of the reciprocal of a number that has nearly overflowed, whose tangent may have done so already.
Value* flush_tiny_reciprocal(Builder& builder, Value* reciprocal) {
  const Type* type = reciprocal->type();
  // Each is so small that its square, the slope, rounds to zero.
  double bound = type->scalar == ScalarKind::F16 ? 0x1.6p-13 : type->scalar == ScalarKind::F32 ? 0x1p-112 : 0x1p-1008;
  Value* is_below = builder.apply(Op::Lt, {reciprocal, builder.module().real(type, bound)});
  Value* is_above = builder.apply(Op::Gt, {reciprocal, builder.module().real(type, -bound)});
  Value* is_tiny = builder.apply(Op::And, {is_below, is_above});
  return builder.apply(Op::Select, {is_tiny, builder.module().zero(type), reciprocal});
}

Value* quotient_tangent(Builder& builder, const Instruction& division, const Values& tangents, bool is_forward_mode) {
  Symbolic symbolic{builder};
  Value* quotient = division.result();
  if (division.operand(0) == builder.module().real(division.type(), 1)) {
    // This spares a second division. The square of the quotient could leave the range where the derivative does not.
    if (is_forward_mode) quotient = flush_tiny_reciprocal(builder, quotient);
    return builder.neg(builder.strong_mul(builder.strong_mul(tangents[1], quotient), quotient));
  }
  return builder.strong_div(symbolic.sub(tangents[0], symbolic.scale(tangents[1], quotient)), division.operand(1));
}

Value* remainder_tangent(Builder& builder, const Instruction& remainder, const Values& tangents) {
  if (!tangents[1]) return tangents[0];
  // The rounded a / b could fall on the other side of a whole number from the exact one that the remainder used.
  Value* multiple = builder.sub(remainder.operand(0), remainder.result());
  Value* times = builder.apply(Op::Round, {builder.div(multiple, remainder.operand(1))});
  return Symbolic{builder}.sub(tangents[0], builder.strong_mul(tangents[1], times));
}

/// The lanes that tie for the least or the greatest value share it equally.
Value* wave_extremum_tangent(Builder& builder, const Instruction& extremum, Value* tangent) {
  Module& module = builder.module();
  Value* is_chosen = builder.apply(Op::Eq, {extremum.operand(0), extremum.result()});
  auto sum_over_chosen = [&](Value* value) {
    return builder.apply(Op::WaveSum, {builder.apply(Op::Select, {is_chosen, value, module.zero(value->type())})});
  };
  Value* count = sum_over_chosen(module.real(extremum.type(), 1));
  return builder.strong_div(sum_over_chosen(tangent), count);
}

/// For an op that is linear in its floating-point operands together: the same op, on the tangents.
Value* same_op_on_tangents(Builder& builder, const Instruction& primal, const Values& tangents) {
  Values operands = primal.operands();
  for (size_t index = 0; index < operands.size(); ++index) {
    if (holds_floats(operands[index]->type())) operands[index] = or_zero(builder, tangents[index], operands[index]);
  }
  return builder.create(primal.op(), operands, {primal.type()}, primal.attributes).result();
}

/// A tape holds only what was written to it, so its tangent needs a zero written wherever it has an element.
Value* zeros_for_tape(Builder& builder, Value* tape) {
  Value* empty = builder.value(Op::Undefined, tape->type());
  if (defined_by(tape, Op::Undefined)) return empty;
  Value* zero = builder.module().zero(tape->type()->element);
  Value* length = builder.convert(builder.value(Op::Length, builder.types().u32(), {tape}), ScalarKind::I32);
  return builder.repeat(length, {empty}, [&](Builder& inside, Value* index, const Values& carried) {
    return Values{inside.insert(carried[0], zero, {index})};
  })[0];
}

}  // namespace

Value* or_zero(Builder& builder, Value* tangent, Value* primal) {
  if (tangent) return tangent;
  return primal->type()->is_unsized() ? zeros_for_tape(builder, primal) : builder.module().zero(primal->type());
}

Value* tangent_of(Builder& builder, const Instruction& primal, const Values& tangents, bool is_forward_mode) {
  Symbolic symbolic{builder};
  switch (primal.op()) {
    case Op::Add: return symbolic.add(tangents[0], tangents[1]);
    case Op::Sub: return symbolic.sub(tangents[0], tangents[1]);
    case Op::Mul:
    case Op::StrongMul: {
      Value* first_term = symbolic.scale(tangents[0], primal.operand(1));
      if (primal.operand(0) == primal.operand(1)) return builder.add(first_term, first_term);
      return symbolic.add(first_term, symbolic.scale(tangents[1], primal.operand(0)));
    }
    case Op::Div:
    case Op::StrongDiv: return quotient_tangent(builder, primal, tangents, is_forward_mode);
    case Op::Rem: return remainder_tangent(builder, primal, tangents);
    case Op::WaveMin:
    case Op::WaveMax: return wave_extremum_tangent(builder, primal, tangents[0]);
    case Op::Bitcast:
    case Op::Detach: return tangents[0];
    case Op::Attach: return tangents[1];
    case Op::Neg:
    case Op::Select:
    case Op::Convert:
    case Op::Construct:
    case Op::Splat:
    case Op::Sum:
    case Op::Swizzle:
    case Op::WaveSum:
    case Op::WavePrefixSum:
    case Op::WaveRead:
    case Op::Extract:
    case Op::Insert: return same_op_on_tangents(builder, primal, tangents);
    default:
      fail(primal.location, "lost-derivative", fmt::format("'{}' has no derivative here", info(primal.op()).name),
           "wrap its arguments in 'detach(...)' to treat it as a constant");
  }
}

}  // namespace ombre::autodiff
