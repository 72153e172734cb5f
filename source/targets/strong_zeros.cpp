#include "targets/strong_zeros.h"

#include <limits>

namespace ombre {

using namespace ir;

Value* guard_zeros(Builder& builder, Op op, const Values& operands) {
  Value* a = operands[0];
  Value* b = operands[1];
  Value* zero = builder.module().zero(a->type());
  auto equals = [&](Value* value, Value* constant) { return builder.apply(Op::Eq, {value, constant}); };
  auto zero_if = [&](Value* condition, Value* value) { return builder.apply(Op::Select, {condition, zero, value}); };
  if (op == Op::StrongMul) {
    Value* first = zero_if(equals(b, zero), a);
    return builder.mul(first, zero_if(equals(a, zero), b));
  }
  Value* infinity = builder.module().real(a->type(), std::numeric_limits<double>::infinity());
  Value* is_over_infinity = equals(builder.apply(Op::Abs, {b}), infinity);
  Value* vanishes = builder.apply(Op::Or, {equals(a, zero), is_over_infinity});
  return zero_if(vanishes, builder.div(a, b));
}

void guard_zeros(Instruction& strong) {
  Builder builder = Builder::before(strong);
  Value* guarded = guard_zeros(builder, strong.op(), strong.operands());
  guarded->name = strong.result()->name;
  strong.replace_with({guarded});
}

}  // namespace ombre
