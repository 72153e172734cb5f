#include "autodiff/transpose_rules.h"

#include <fmt/core.h>

#include "autodiff/tapes.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

Value* transposed_swizzle(Builder& builder, const Instruction& swizzle, Value* cotangent) {
  const Type* source = swizzle.operand(0)->type();
  Values components(source->width(), builder.module().zero(source->element));
  for (auto entry : llvm::enumerate(swizzle.attributes.literals)) {
    Value*& component = components[entry.value()];
    component = add_values(builder, component, builder.extract_at(cotangent, entry.index()));
  }
  return builder.construct(source, components);
}

Value* sum_of_elements(Builder& builder, Value* aggregate) {
  const Type* type = aggregate->type();
  if (type->is_primitive()) return builder.sum(aggregate);
  auto add_one = [&](Builder& inside, Value* index, const Values& carried) -> Values {
    return {add_values(inside, carried[0], inside.extract(aggregate, {index}))};
  };
  return builder.repeat(builder.module().i32(type->length), {builder.module().zero(type->element)}, add_one)[0];
}

void transpose_value_op(const Transposition& at, const Instruction& linear, Value* cotangent) {
  Builder& builder = at.builder;
  Value* zero = builder.module().zero(linear.type());
  auto is_linear = [&](size_t index) { return at.linearity.is_linear(linear.operand(index)); };
  auto primal = [&](size_t index) { return at.primals[linear.operand(index)]; };
  auto give = [&](size_t index, Value* part) { at.adjoints.add(linear.operand(index), part); };

  switch (linear.op()) {
    case Op::Add: return give(0, cotangent), give(1, cotangent);
    case Op::Sub: return give(0, cotangent), give(1, builder.neg(cotangent));
    case Op::Neg: return give(0, builder.neg(cotangent));
    case Op::Mul:
      ensure(!is_linear(0) || !is_linear(1), "a product of two tangents");
      return is_linear(0) ? give(0, builder.mul(cotangent, primal(1))) : give(1, builder.mul(cotangent, primal(0)));
    case Op::Div: ensure(!is_linear(1), "a division by a tangent"); return give(0, builder.div(cotangent, primal(1)));
    case Op::Select:
      give(1, builder.apply(Op::Select, {primal(0), cotangent, zero}));
      return give(2, builder.apply(Op::Select, {primal(0), zero, cotangent}));
    case Op::Convert: return give(0, builder.convert(cotangent, linear.operand(0)->type()->scalar));
    case Op::Sum: return give(0, builder.splat(linear.operand(0)->type(), cotangent));
    case Op::Splat: return give(0, sum_of_elements(builder, cotangent));
    case Op::Swizzle: return give(0, transposed_swizzle(builder, linear, cotangent));
    case Op::Construct:
      for (size_t index = 0; index < linear.operand_count(); ++index) {
        if (is_linear(index)) give(index, builder.extract_at(cotangent, index));
      }
      return;
    case Op::Extract: return at.adjoints.add(linear.operand(0), cotangent, at.primals[linear.path()]);
    case Op::Insert: {
      Values path = at.primals[linear.path()];
      give(1, builder.extract(cotangent, path));
      return give(0, builder.insert(cotangent, builder.module().zero(linear.operand(1)->type()), path));
    }
    default: throw InternalError(fmt::format("'{}' of a tangent has no transpose", info(linear.op()).name));
  }
}

/// For a shadow that the backward sweep also reads, so that the addition cannot wait as an `accumulate` may.
void add_at_once(Builder& builder, Value* shadow, Value* cotangent, const Values& path) {
  const Type* type = cotangent->type();
  if (shadow->type()->space == Space::Private) {
    return builder.write(shadow, add_values(builder, builder.read(shadow, path), cotangent), path);
  }
  if (type->is_scalar()) {
    builder.value(Op::AtomicAdd, type, concat({shadow, cotangent}, path));
    return;
  }
  builder.repeat(builder.module().i32(type->length), {}, [&](Builder& inside, Value* index, const Values&) {
    add_at_once(inside, shadow, inside.extract(cotangent, {index}), concat(path, {index}));
    return Values();
  });
}

void transpose_access(const Transposition& at, const Instruction& access, ArrayRef<Global*> written) {
  Value* shadow = access.operand(0);
  Values path = at.primals[access.path()];
  if (access.is(Op::Read)) {
    Value* cotangent = at.adjoints.take(access.result());
    if (!cotangent) return;
    bool changes = llvm::any_of(written, [&](const Global* global) { return global->shadow == shadow; });
    if (changes || shadow->type()->space == Space::Private) return add_at_once(at.builder, shadow, cotangent, path);
    return at.builder.accumulate(shadow, cotangent, path);
  }
  Value* stored = access.operand(1);
  at.adjoints.add(stored, at.builder.read(shadow, path));
  // What was there before a write has no part in what follows. What was there before an addition has.
  if (access.is(Op::Write)) at.builder.write(shadow, at.builder.module().zero(stored->type()), path);
}

}  // namespace

void transpose_op(const Transposition& at, const Instruction& linear, ArrayRef<Global*> written) {
  if (linear.has(Reads | Writes)) return transpose_access(at, linear, written);
  if (Value* cotangent = at.adjoints.take(linear.result())) transpose_value_op(at, linear, cotangent);
}

}  // namespace ombre::autodiff
