#include "lower/checks.h"

#include <fmt/core.h>

#include "ir/checks.h"
#include "lower/numeric.h"
#include "lower/pointers.h"

namespace ombre::lower {

namespace {

using ir::Builder;
using ir::Fault;
using ir::Op;
using ir::Value;
using ir::Values;

/// Folds constants, so that a check which plainly holds is never made.
Value* test(Builder& builder, Op op, Value* a, Value* b) {
  return apply_elementwise(builder, op, builder.types().boolean(), {a, b});
}

Value* differs(Builder& builder, Value* value, int64_t number) {
  return test(builder, Op::Ne, value, builder.module().integer(value->type(), number));
}

Values scalars_in(Builder& builder, Value* value) {
  Values scalars;
  append_scalars(builder, value, scalars);
  return scalars;
}

/// `whole`, with each scalar replaced by what `guard` gives for it and its position.
Value* guard_scalars(Builder& builder, Value* whole, llvm::function_ref<Value*(Value*, size_t)> guard) {
  Values scalars = scalars_in(builder, whole);
  for (size_t at = 0; at < scalars.size(); ++at) scalars[at] = guard(scalars[at], at);
  ir::ArrayRef<Value*> rest = scalars;
  return take_scalars(builder, whole->type(), rest);
}

Value* check_quotient(Builder& builder, Value* result, Value* dividend, Value* divisor) {
  result = add_checked(builder, result, differs(builder, divisor, 0), {.text = "an integer is divided by zero"});
  const ScalarKind kind = divisor->type()->scalar;
  if (!is_signed(kind) || constant_integer(divisor).value_or(-1) != -1) return result;
  const int64_t least = INT64_MIN >> (64 - 8 * byte_size(kind));
  Value* fits = test(builder, Op::Or, differs(builder, divisor, -1), differs(builder, dividend, least));
  return add_checked(builder, result, fits, {.text = fmt::format("the integer division {} / -1 overflows", least)});
}

/// `value`, checked by `holds`. The message shows `index`, which may have 64 bits.
Value* check_whole_index(Builder& builder, Value* value, Value* holds, Value* index) {
  if (byte_size(index->type()->scalar) < 8) {
    return add_checked(builder, value, holds, {Fault::Kind::Address, "index $2 is out of range"}, {index});
  }
  Value* high = builder.apply(Op::Shr, {index, builder.module().integer(index->type(), 32)});
  return add_checked(builder, value, holds, {Fault::Kind::Address, "index $2 is out of range"}, {index, high});
}

/// A conversion would turn a negative number or a NaN into the index zero.
Value* check_real_index(Builder& builder, Value* index, Value* real) {
  const Values originals = scalars_in(builder, real);
  const ir::Type* type = originals.front()->type();
  return guard_scalars(builder, index, [&](Value* whole, size_t at) {
    Value* fits = test(builder, Op::And, test(builder, Op::Gt, originals[at], builder.module().real(type, -1)),
                       test(builder, Op::Lt, originals[at], builder.module().real(type, 0x1p32)));
    const Fault fault{Fault::Kind::Address, "this index is out of range: it is negative, too large or not a number"};
    return add_checked(builder, whole, fits, fault);
  });
}

}  // namespace

Value* check_division(Builder& builder, Value* result, Value* dividend, Value* divisor) {
  if (!builder.module().has_checks || !result->type()->innermost()->is_integer()) return result;
  const Values dividends = scalars_in(builder, dividend);
  const Values divisors = scalars_in(builder, divisor);
  const auto is_harmless = [](const Value* each) { return constant_integer(each) > 0; };
  if (llvm::all_of(divisors, is_harmless)) return result;
  return guard_scalars(builder, result, [&](Value* quotient, size_t at) {
    return check_quotient(builder, quotient, dividends[at], divisors[at]);
  });
}

Value* check_narrowed_index(Builder& builder, Value* index, Value* wide) {
  const ir::Type* from = wide->type()->innermost();
  if (!builder.module().has_checks) return index;
  if (from->is_float()) return check_real_index(builder, index, wide);
  if (byte_size(from->scalar) < 8) return index;
  const Values originals = scalars_in(builder, wide);
  const ir::Type* u64 = builder.types().scalar(ScalarKind::U64);
  Value* greatest = builder.module().integer(u64, is_signed(index->type()->scalar) ? INT32_MAX : UINT32_MAX);
  return guard_scalars(builder, index, [&](Value* narrow, size_t at) {
    Value* fits = test(builder, Op::Le, convert(builder, originals[at], u64), greatest);
    return check_whole_index(builder, narrow, fits, originals[at]);
  });
}

Value* check_pointer_offset(Builder& builder, Value* sum, Value* position, Value* offset) {
  const ir::Type* type = offset->type();
  if (!builder.module().has_checks || type->scalar == ScalarKind::I32) return sum;
  // A pointer may step back past the start of its buffer and return, so a sum with an `int` is allowed to wrap.
  const ir::Type* i32 = builder.types().i32();
  Value* as_int = convert(builder, offset, i32);
  Value* is_int = byte_size(type->scalar) == 8 ? test(builder, Op::Eq, convert(builder, as_int, type), offset)
                                               : test(builder, Op::Ge, as_int, builder.module().zero(i32));
  if (constant_integer(is_int) == 1) return sum;
  const ScalarKind kind = unsigned_kind(byte_size(type->scalar));
  Value* room = builder.convert(builder.apply(Op::Not, {position}), kind);
  Value* has_room = test(builder, Op::Le, builder.convert(offset, kind), room);
  return check_whole_index(builder, sum, test(builder, Op::Or, is_int, has_room), offset);
}

Value* check_alignment(Builder& builder, Value* address, Value* alignment) {
  ir::Module& module = builder.module();
  if (!module.has_checks || constant_integer(alignment).value_or(2) < 2) return address;
  Value* mask = builder.sub(builder.apply(Op::Max, {alignment, module.u32(1)}), module.u32(1));
  Value* is_aligned = test(builder, Op::Eq, builder.apply(Op::And, {address, mask}), module.u32(0));
  const Fault fault{Fault::Kind::Address, "the address $0 is not a multiple of $1"};
  return add_checked(builder, address, is_aligned, fault, {address, alignment});
}

Value* check_tensor_indices(Builder& builder, Value* offset, Value* view, const Values& indices, uint32_t width) {
  ir::Module& module = builder.module();
  if (!module.has_checks) return offset;
  Value* axis_count = builder.extract_at(view, TensorDims);
  const auto has_axis = [&](size_t axis) { return test(builder, Op::Lt, module.u32(axis), axis_count); };
  const auto length_of = [&](size_t axis) {
    return builder.select(has_axis(axis), builder.extract(view, {module.i32(TensorSizes), module.i32(axis)}),
                          module.u32(1));
  };
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Fault fault{Fault::Kind::Address, fmt::format("index $0 is out of range: the length of axis {} is $1", axis)};
    Value* length = length_of(axis);
    offset = add_checked(builder, offset, test(builder, Op::Lt, indices[axis], length), fault, {indices[axis], length});
  }
  if (width == 1) return offset;

  // A vector lies in the axes that have no index or, if there are none, along the rest of the last one.
  Value* inner = module.u32(1);
  for (size_t axis = indices.size(); axis < view->type()->part(TensorSizes)->length; ++axis) {
    inner = builder.mul(inner, length_of(axis));
  }
  Value* rest = builder.sub(length_of(indices.size() - 1), indices.back());
  Value* room = builder.select(has_axis(indices.size()), inner, rest);
  const Fault fault{Fault::Kind::Address, "a vector of $0 is out of range: the tensor's last axis has room for $1"};
  return add_checked(builder, offset, test(builder, Op::Le, module.u32(width), room), fault, {module.u32(width), room});
}

Value* check_tensor_axis(Builder& builder, Value* answer, Value* axis, Value* axis_count) {
  if (!builder.module().has_checks) return answer;
  const Fault fault{Fault::Kind::Index, "axis $0 is out of range: the number of axes is $1"};
  return add_checked(builder, answer, test(builder, Op::Lt, axis, axis_count), fault, {axis, axis_count});
}

}  // namespace ombre::lower
