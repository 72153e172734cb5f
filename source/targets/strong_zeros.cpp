#include "targets/strong_zeros.h"

#include <limits>

namespace ombre {

using namespace ir;

namespace {

Value* size_is(Builder& builder, Value* value, Op comparison, double bound) {
  return builder.apply(comparison, {builder.apply(Op::Abs, {value}), builder.module().real(value->type(), bound)});
}

Value* test_for_zero(Builder& builder, Value* value, ZeroTest test) {
  if (test == ZeroTest::Exact) return builder.apply(Op::Eq, {value, builder.module().zero(value->type())});
  switch (value->type()->scalar) {
    // Subnormal halves are everyday derivatives, so only the least of them is given up.
    case ScalarKind::F16: return size_is(builder, value, Op::Le, 0x1p-24);
    case ScalarKind::F32: return size_is(builder, value, Op::Lt, std::numeric_limits<float>::min());
    default: return size_is(builder, value, Op::Lt, std::numeric_limits<double>::min());
  }
}

}  // namespace

Value* guard_zeros(Builder& builder, Op op, const Values& operands, ZeroTest test) {
  Value* a = operands[0];
  Value* b = operands[1];
  bool is_product = op == Op::StrongMul;
  Value* by_first = test_for_zero(builder, a, test);
  Value* by_second = is_product ? test_for_zero(builder, b, test)
                                : size_is(builder, b, Op::Eq, std::numeric_limits<double>::infinity());
  Value* vanishes = builder.apply(Op::Or, {by_first, by_second});
  Value* plain = is_product ? builder.mul(a, b) : builder.div(a, b);
  if (operands.size() == 2) return builder.apply(Op::Select, {vanishes, builder.module().zero(a->type()), plain});
  return builder.apply(Op::Select, {vanishes, operands[2], builder.add(plain, operands[2])});
}

}  // namespace ombre
