#include "targets/gpu/legalize_arithmetic.h"

#include <cmath>
#include <limits>
#include <map>

#include "analysis/ranges.h"
#include "targets/gpu/shader_maths.h"
#include "targets/gpu/stored_form.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

/// Makes the value of an op on `operands`, from instructions that are legal as they are.
using Expansion = Value* (*)(Builder& builder, Op op, const Values& operands);

Value* like(Builder& builder, const Value* model, double value) {
  const Type* type = model->type();
  return type->is_float() ? builder.module().real(type, value) : builder.module().integer(type, int64_t(value));
}

/// With a condition for each component.
Value* choose(Builder& builder, Value* condition, Value* a, Value* b) {
  return builder.apply(Op::Select, {condition, a, b});
}

Value* is_equal(Builder& builder, Value* value, double constant) {
  return builder.apply(Op::Eq, {value, like(builder, value, constant)});
}

/// Vulkan leaves the remainder of negative integers undefined, and glslang gives HLSL's the sign of the divisor.
Value* truncated_remainder(Builder& builder, Op, const Values& operands) {
  return builder.sub(operands[0], builder.mul(builder.div(operands[0], operands[1]), operands[1]));
}

Value* safe_division(Builder& builder, Op op, const Values& operands) {
  Value* dividend = operands[0];
  Value* zero = like(builder, dividend, 0);
  Value* one = like(builder, dividend, 1);
  Value* by_zero = is_equal(builder, operands[1], 0);
  Value* divisor = choose(builder, by_zero, one, operands[1]);
  if (is_signed(dividend->type()->scalar)) {
    // The least integer over -1 overflows, where its negation wraps.
    Value* by_minus_one = is_equal(builder, divisor, -1);
    dividend = choose(builder, by_minus_one, builder.neg(dividend), dividend);
    divisor = choose(builder, by_minus_one, one, divisor);
  }
  if (op == Op::Rem) return truncated_remainder(builder, op, {dividend, divisor});
  return choose(builder, by_zero, zero, builder.div(dividend, divisor));
}

Value* c_power(Builder& builder, Op, const Values& operands) {
  Value* x = operands[0];
  Value* y = operands[1];
  Value* zero = like(builder, x, 0);
  Value* one = like(builder, x, 1);
  Value* infinity = like(builder, x, std::numeric_limits<double>::infinity());
  Value* size = builder.apply(Op::Abs, {x});
  Value* power = builder.apply(Op::Pow, {size, y});
  Value* at_zero = choose(builder, builder.apply(Op::Lt, {y, zero}), infinity, zero);
  power = choose(builder, is_equal(builder, x, 0), at_zero, power);
  power = choose(builder, is_equal(builder, size, 1), one, power);

  auto is_fraction = [&](Value* value) { return builder.apply(Op::Ne, {builder.apply(Op::Floor, {value}), value}); };
  Value* signed_power = choose(builder, is_fraction(builder.mul(y, like(builder, y, 0.5))), builder.neg(power), power);
  Value* of_negative =
      choose(builder, is_fraction(y), like(builder, x, std::numeric_limits<double>::quiet_NaN()), signed_power);
  power = choose(builder, builder.apply(Op::Lt, {x, zero}), of_negative, power);
  return choose(builder, is_equal(builder, y, 0), one, power);
}

/// glslang's `WavePrefixSum` counts the lane itself, and Direct3D's does not. The first lane's count tells which it is.
Value* exclusive_prefix_sum(Builder& builder, Op op, const Values& operands) {
  Value* sum = builder.apply(op, operands);
  Value* first_count = builder.apply(Op::WaveMin, {builder.apply(op, {builder.module().u32(1)})});
  return builder.select(is_equal(builder, first_count, 0), sum, builder.sub(sum, operands[0]));
}

Value* narrow_bit_operation(Builder& builder, Op op, const Values& operands) {
  ScalarKind kind = operands[0]->type()->scalar;
  Value* result = builder.apply(op, {builder.convert(builder.convert(operands[0], bits_kind(kind)), ScalarKind::U32)});
  if (op == Op::ReverseBits) result = builder.apply(Op::Shr, {result, like(builder, result, 32 - 8 * byte_size(kind))});
  return builder.convert(result, kind);
}

Value* wide_bit_operation(Builder& builder, Op op, const Values& operands) {
  ScalarKind kind = operands[0]->type()->scalar;
  Value* bits = builder.convert(operands[0], ScalarKind::U64);
  Value* half_width = like(builder, bits, 32);
  Value* low = builder.convert(bits, ScalarKind::U32);
  Value* high = builder.convert(builder.apply(Op::Shr, {bits, half_width}), ScalarKind::U32);
  Value* of_low = builder.convert(builder.apply(op, {low}), ScalarKind::U64);
  Value* of_high = builder.convert(builder.apply(op, {high}), ScalarKind::U64);
  if (op == Op::CountBits) return builder.convert(builder.add(of_low, of_high), kind);
  if (op == Op::ReverseBits) {
    return builder.convert(builder.apply(Op::Or, {builder.apply(Op::Shl, {of_low, half_width}), of_high}), kind);
  }
  Value* in_high = builder.add(of_high, half_width);
  Value* position = op == Op::HighestBit ? choose(builder, is_equal(builder, high, 0), of_low, in_high)
                                         : choose(builder, is_equal(builder, low, 0), in_high, of_low);
  return builder.convert(choose(builder, is_equal(builder, bits, 0), like(builder, bits, -1), position), kind);
}

bool is_bit_count(Op op) { return info(op).rule == TypeRule::SameInteger && info(op).max_operands == 1; }

/// Whether it shows a value to the other lanes of its wave.
bool exchanges_values(const Instruction& instruction) {
  return is_wave_operation(instruction.op()) && instruction.operand_count() > 0 && !instruction.is(Op::WaveBallot);
}

class Legalizer {
 public:
  Legalizer(Module& module, Target target) : module_(module), target_(target) {}

  /// Each step may leave work for the later ones, but not for itself.
  void run() {
    for (auto step : {&Legalizer::index_vectors, &Legalizer::widen_half_maths, &Legalizer::define_edges,
                      &Legalizer::replace_maths, &Legalizer::widen, &Legalizer::scalarize}) {
      for (Instruction* instruction : all_instructions(module_)) {
        Builder builder = Builder::before(*instruction);
        Value* replacement = (this->*step)(builder, *instruction);
        if (!replacement) continue;
        if (replacement->definition() && replacement->name.empty()) replacement->name = instruction->result()->name;
        instruction->replace_with({replacement});
      }
    }
  }

 private:
  /// A vector that is indexed at run time would be put in memory.
  Value* index_vectors(Builder& builder, Instruction& instruction) {
    if (!instruction.is(Op::Sum) && !instruction.is(Op::Extract) && !instruction.is(Op::Insert)) return nullptr;
    Value* vector = instruction.operand(0);
    uint32_t width = vector->type()->length;
    if (instruction.is(Op::Sum)) {
      Value* sum = component(builder, vector, 0);
      for (uint32_t at = 1; at < width; ++at) sum = builder.add(sum, component(builder, vector, at));
      return sum;
    }
    Value* index = instruction.path().front();
    if (isa<Constant>(index) && is_in_bounds(instruction)) return nullptr;
    if (instruction.is(Op::Extract)) {
      Value* chosen = module_.zero(instruction.type());
      for (uint32_t at = width; at-- > 0;) {
        chosen = choose(builder, is_equal(builder, index, at), component(builder, vector, at), chosen);
      }
      return chosen;
    }
    Values parts;
    for (uint32_t at = 0; at < width; ++at) {
      parts.push_back(
          choose(builder, is_equal(builder, index, at), instruction.operand(1), component(builder, vector, at)));
    }
    return builder.construct(vector->type(), parts);
  }

  /// A driver may round each step of a function of halves, and those steps overflow where the result does not.
  Value* widen_half_maths(Builder& builder, Instruction& instruction) {
    bool has_steps = instruction.has(Transcendental) || instruction.is(Op::Rem) || instruction.is(Op::Fma) ||
                     instruction.is(Op::Hypot);
    if (!has_steps || instruction.type()->scalar != ScalarKind::F16) return nullptr;
    Values operands = instruction.operands();
    for (Value*& operand : operands) operand = builder.convert(operand, ScalarKind::F32);
    return builder.convert(builder.apply(instruction.op(), operands), ScalarKind::F16);
  }

  Value* define_edges(Builder& builder, Instruction& instruction) {
    if (instruction.is(Op::WavePrefixSum) && target_ == Target::Hlsl) {
      return call_helper(builder, instruction, "prefix_sum", exclusive_prefix_sum);
    }
    if (!is_elementwise(instruction.op())) return nullptr;
    const Type* type = instruction.type();
    uint32_t bits = 8 * byte_size(type->scalar);
    auto call = [&](const char* name, Expansion expansion) {
      return call_helper(builder, instruction, name, expansion);
    };
    if (is_bit_count(instruction.op()) && type->scalar != ScalarKind::U32) {
      return call(nullptr, bits <= 32 ? narrow_bit_operation : wide_bit_operation);
    }
    switch (instruction.op()) {
      case Op::Div:
      case Op::Rem: return define_division(builder, instruction);
      case Op::Shl:
      case Op::Shr: {
        Value* count = instruction.operand(1);
        if (Range{0, bits - 1}.contains(range_of(count))) return nullptr;
        count = builder.apply(Op::And, {count, like(builder, count, bits - 1)});
        return builder.apply(instruction.op(), {instruction.operand(0), count});
      }
      case Op::Abs: return is_unsigned(type->scalar) ? instruction.operand(0) : nullptr;
      case Op::Pow: return target_ != Target::Cuda ? call("safe_pow", c_power) : nullptr;
      default: return nullptr;
    }
  }

  /// Lavapipe gives an arbitrary number for a division by a zero that it can see. The product with infinity is the
  /// same.
  Value* divide_by_constant_zeros(Builder& builder, Instruction& division) {
    auto* divisor = dyn_cast<Constant>(division.operand(1));
    if (!divisor) return nullptr;
    bool has_zero = false;
    for (uint32_t at = 0; at < divisor->type()->width(); ++at) {
      has_zero |= (divisor->type()->is_scalar() ? divisor : module_.part(divisor, at))->as_real() == 0;
    }
    if (!has_zero) return nullptr;
    return by_component(builder, division, [&](const Values& operands) {
      double by = cast<Constant>(operands[1])->as_real();
      if (by != 0) return builder.div(operands[0], operands[1]);
      return builder.mul(operands[0],
                         like(builder, operands[0], std::copysign(std::numeric_limits<double>::infinity(), by)));
    });
  }

  Value* define_division(Builder& builder, Instruction& instruction) {
    bool is_remainder = instruction.is(Op::Rem);
    if (instruction.type()->is_float()) return is_remainder ? nullptr : divide_by_constant_zeros(builder, instruction);
    auto* divisor = dyn_cast<Constant>(instruction.operand(1));
    bool is_positive = range_of(instruction.operand(1)).least > 0 ||
                       (divisor && divisor->type()->is_scalar() && divisor->as_integer() > 0);
    bool has_c_sign = !is_remainder || target_ == Target::Cuda || is_unsigned(instruction.type()->scalar) ||
                      range_of(instruction.operand(0)).least >= 0;
    if (is_positive) return has_c_sign ? nullptr : truncated_remainder(builder, Op::Rem, instruction.operands());
    return call_helper(builder, instruction, is_remainder ? "safe_rem" : "safe_div", safe_division);
  }

  Value* replace_maths(Builder& builder, Instruction& instruction) {
    if (!is_elementwise(instruction.op())) return nullptr;
    ScalarKind kind = instruction.type()->scalar;
    if (!maths_.replaces(instruction.op(), kind)) return nullptr;
    return by_component(builder, instruction, [&](const Values& operands) {
      return builder.call(maths_.function(instruction.op(), kind), operands).result();
    });
  }

  /// C++ would promote narrow integers at no set point, CUDA's halves need a header, and waves of narrow values need a
  /// feature of their own.
  Value* widen(Builder& builder, Instruction& instruction) {
    bool is_arithmetic = target_ == Target::Cuda && info(instruction.op()).rule <= TypeRule::Compare;
    if (!is_arithmetic && !exchanges_values(instruction)) return nullptr;
    ScalarKind kind = instruction.operand(0)->type()->scalar;
    if (kind == widened(kind) || (is_arithmetic && kind == ScalarKind::Bool)) return nullptr;
    Values operands = instruction.operands();
    for (Value*& operand : operands) operand = builder.convert(operand, widened(operand->type()->scalar));
    ScalarKind result = instruction.type()->scalar;
    const Type* type = module_.types.vector(result == kind ? widened(kind) : result, instruction.type()->width());
    return builder.convert(
        builder.value(instruction.op(), instruction.is(Op::WaveAllEqual) ? instruction.type() : type, operands),
        result);
  }

  Value* scalarize(Builder& builder, Instruction& instruction) {
    bool is_apart = is_elementwise(instruction.op()) ? needs_scalars(instruction)
                                                     : target_ == Target::Cuda && exchanges_values(instruction);
    if (!is_apart || !instruction.type()->is_vector()) return nullptr;
    return by_component(builder, instruction, [&](const Values& operands) {
      return builder.value(instruction.op(), instruction.type()->element, operands);
    });
  }

  bool needs_scalars(const Instruction& instruction) const {
    if (instruction.is(Op::PackHalf) || instruction.is(Op::UnpackHalf)) return true;
    if (instruction.is(Op::Bitcast)) return target_ == Target::Cuda || byte_size(instruction.type()->scalar) != 4;
    if (target_ != Target::Hlsl) return false;
    // HLSL 2021 forbids `?:` and `&&` on vectors, and glslang lacks the functions that replace them.
    if (instruction.is(Op::Select)) return !defined_by(instruction.operand(0), Op::Splat);
    return instruction.type()->is_bool() && (instruction.is(Op::And) || instruction.is(Op::Or));
  }

  Value* by_component(Builder& builder, Instruction& instruction, llvm::function_ref<Value*(const Values&)> make) {
    Values parts;
    for (uint32_t index = 0; index < instruction.type()->width(); ++index) {
      Values operands = instruction.operands();
      for (Value*& operand : operands) operand = component(builder, operand, index);
      parts.push_back(make(operands));
    }
    return builder.construct(instruction.type(), parts);
  }

  /// Calls a function that holds the expansion, so that the code that needs it stays short. It is named after the op
  /// if `name` is null.
  Value* call_helper(Builder& builder, Instruction& instruction, const char* name, Expansion expansion) {
    const Type* type = instruction.type();
    Function*& helper = helpers_[{instruction.op(), type}];
    if (!helper) {
      std::string stem(name ? name : info(instruction.op()).name);
      helper = &module_.add_function(stem + "_" + primitive_name(type), types_of(instruction.operands()), {type});
      for (Value* parameter : helper->parameters()) parameter->name = parameter->index() == 0 ? "a" : "b";
      Builder inside(helper->body(), instruction.location);
      inside.yield({expansion(inside, instruction.op(), helper->parameters())});
    }
    return builder.call(*helper, instruction.operands()).result();
  }

  Module& module_;
  Target target_;
  std::map<std::pair<Op, const Type*>, Function*> helpers_;
  ShaderMaths maths_{module_, target_};
};

}  // namespace

void legalize_arithmetic(Module& module, Target target) { Legalizer(module, target).run(); }

}  // namespace ombre::gpu
