#include "autodiff/transpose_rules.h"

#include <fmt/core.h>

#include "autodiff/tapes.h"
#include "base/diagnostics.h"
#include "ir/cotangent_type.h"
#include "passes/compensate_sums.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

Value* transposed_swizzle(Builder& builder, const Instruction& swizzle, Value* cotangent) {
  const Type* source = cotangent_type(builder.types(), swizzle.operand(0)->type());
  Values components(source->width(), builder.module().zero(source->element));
  for (const auto& entry : llvm::enumerate(swizzle.attributes.literals)) {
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

/// Gives each lane the sum of `cotangent` over the lanes that say it `goes_to` that one.
Value* sum_for_each_lane(Builder& builder, Value* cotangent, llvm::function_ref<Value*(Builder&, Value*)> goes_to) {
  Module& module = builder.module();
  Value* zero = module.zero(cotangent->type());
  Value* own = builder.value(Op::WaveLaneIndex, module.types.u32());
  Value* lanes = builder.convert(builder.value(Op::WaveLaneCount, module.types.u32()), ScalarKind::I32);
  return builder.repeat(lanes, {zero}, [&](Builder& inside, Value* index, const Values& carried) -> Values {
    Value* lane = inside.convert(index, ScalarKind::U32);
    Value* sum = inside.apply(Op::WaveSum, {inside.select(goes_to(inside, lane), cotangent, zero)});
    return {inside.select(inside.apply(Op::Eq, {lane, own}), sum, carried[0])};
  })[0];
}

Value* transposed_wave_read(Builder& builder, Value* source, Value* cotangent) {
  if (!isa<Constant>(source)) {
    return sum_for_each_lane(builder, cotangent, [&](Builder& at, Value* lane) {
      return at.apply(Op::Eq, {source, lane});
    });
  }
  Value* is_source = builder.apply(Op::Eq, {source, builder.value(Op::WaveLaneIndex, source->type())});
  return builder.select(is_source, builder.apply(Op::WaveSum, {cotangent}), builder.module().zero(cotangent->type()));
}

// The total less the prefix would be quicker, but would lose a small sum beside a large one.
Value* transposed_prefix_sum(Builder& builder, Value* cotangent) {
  Value* own = builder.value(Op::WaveLaneIndex, builder.types().u32());
  return sum_for_each_lane(builder, cotangent, [&](Builder& at, Value* lane) { return at.apply(Op::Lt, {lane, own}); });
}

void transpose_value_op(const Transposition& at, const Instruction& linear, Value* cotangent) {
  Builder& builder = at.builder;
  Value* zero = builder.module().zero(cotangent->type());
  auto type_for = [&](size_t index) { return cotangent_type(builder.types(), linear.operand(index)->type()); };
  auto is_linear = [&](size_t index) { return at.linearity.is_linear(linear.operand(index)); };
  auto primal = [&](size_t index) {
    return convert_elements(builder, at.primals[linear.operand(index)], type_for(index));
  };
  auto give = [&](size_t index, Value* part) { at.adjoints.add(linear.operand(index), part); };

  switch (linear.op()) {
    case Op::Add: return give(0, cotangent), give(1, cotangent);
    case Op::Sub: return give(0, cotangent), give(1, builder.neg(cotangent));
    case Op::Neg: return give(0, builder.neg(cotangent));
    case Op::Mul:
    case Op::StrongMul:
      ensure(!is_linear(0) || !is_linear(1), "a product of two tangents");
      return give(is_linear(1), builder.apply(linear.op(), {cotangent, primal(is_linear(0))}));
    case Op::Div:
    case Op::StrongDiv:
      ensure(!is_linear(1), "a division by a tangent");
      return give(0, builder.apply(linear.op(), {cotangent, primal(1)}));
    case Op::Select:
      give(1, builder.apply(Op::Select, {primal(0), cotangent, zero}));
      return give(2, builder.apply(Op::Select, {primal(0), zero, cotangent}));
    case Op::Convert: return give(0, builder.convert(cotangent, type_for(0)->scalar));
    case Op::Sum: return give(0, builder.splat(type_for(0), cotangent));
    case Op::Splat: return give(0, sum_of_elements(builder, cotangent));
    case Op::Swizzle: return give(0, transposed_swizzle(builder, linear, cotangent));
    case Op::WaveSum: return give(0, builder.apply(Op::WaveSum, {cotangent}));
    case Op::WavePrefixSum: return give(0, transposed_prefix_sum(builder, cotangent));
    case Op::WaveRead: return give(0, transposed_wave_read(builder, primal(1), cotangent));
    case Op::Construct:
      for (size_t index = 0; index < linear.operand_count(); ++index) {
        if (is_linear(index)) give(index, builder.extract_at(cotangent, index));
      }
      return;
    case Op::Extract: return at.adjoints.add(linear.operand(0), cotangent, at.primals[linear.path()]);
    case Op::Insert: {
      Values path = at.primals[linear.path()];
      give(1, builder.extract(cotangent, path));
      return give(0, builder.insert(cotangent, builder.module().zero(type_for(1)), path));
    }
    default: throw InternalError(fmt::format("'{}' of a tangent has no transpose", info(linear.op()).name));
  }
}

/// Applies an atomic op to each scalar of the part of `memory` at `path`, and gives what was there.
Value* atomically(Builder& builder, Op op, Value* memory, Value* operand, const Values& path) {
  Module& module = builder.module();
  const Type* type = operand->type();
  auto on_part = [&](Builder& at, Value* index) {
    return atomically(at, op, memory, at.extract(operand, {index}), concat(path, {index}));
  };
  if (type->is_scalar())
    return builder.create(op, concat({memory, operand}, path), {type}, {.is_reversed = true}).result();
  if (type->is_vector()) {
    Values components;
    for (size_t index = 0; index < type->length; ++index) components.push_back(on_part(builder, module.i32(index)));
    return builder.construct(type, components);
  }
  return builder.repeat(module.i32(type->length), {module.zero(type)},
                        [&](Builder& inside, Value* index, const Values& old) {
                          return Values{inside.insert(old[0], on_part(inside, index), {index})};
                        })[0];
}

void transpose_read(const Transposition& at, Value* shadow, const Values& path, Value* cotangent, bool is_written) {
  Builder& builder = at.builder;
  if (shadow->type()->space == Space::Private) {
    Value* sum = add_values(builder, builder.read(shadow, path), cotangent);
    builder.create(Op::Write, concat({shadow, sum}, path), {}, gradient_sum_attributes());
  } else if (is_written) {
    // The backward sweep reads this sum again, so the addition cannot wait as an `accumulate` may.
    atomically(builder, Op::AtomicAdd, shadow, cotangent, path);
  } else {
    builder.accumulate(shadow, cotangent, path);
  }
}

/// Takes the cotangent from the shadow and leaves zero: what was there before a write has no part in what follows.
Value* transposed_write(Builder& builder, Value* shadow, const Values& path, const Type* type) {
  Value* zero = builder.module().zero(type);
  // Several threads may store the same value in one place, and only one of them may claim its cotangent.
  if (shadow->type()->space != Space::Private) return atomically(builder, Op::AtomicExchange, shadow, zero, path);
  Value* cotangent = builder.read(shadow, path);
  builder.write(shadow, zero, path);
  return cotangent;
}

void transpose_access(const Transposition& at, const Instruction& access, ArrayRef<Global*> written) {
  Value* shadow = access.operand(0);
  Values path = at.primals[access.path()];
  if (access.is(Op::Read)) {
    bool is_written = llvm::any_of(written, [&](const Global* global) { return global->shadow == shadow; });
    Value* cotangent = at.adjoints.take(access.result());
    if (cotangent) transpose_read(at, shadow, path, convert_elements(at.builder, cotangent, access.type()), is_written);
    return;
  }
  Value* stored = access.operand(1);
  Value* cotangent =
      access.is(Op::Write) ? transposed_write(at.builder, shadow, path, stored->type()) : at.builder.read(shadow, path);
  at.adjoints.add(stored, convert_elements(at.builder, cotangent, cotangent_type(at.builder.types(), stored->type())));
}

}  // namespace

void transpose_op(const Transposition& at, const Instruction& linear, ArrayRef<Global*> written) {
  if (linear.is(Op::Barrier)) {
    at.builder.create(Op::Barrier, {});
  } else if (linear.has(Reads | Writes)) {
    transpose_access(at, linear, written);
  } else if (Value* cotangent = at.adjoints.take(linear.result())) {
    transpose_value_op(at, linear, cotangent);
  }
}

}  // namespace ombre::autodiff
