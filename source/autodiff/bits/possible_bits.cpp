#include "autodiff/bits/possible_bits.h"

#include <llvm/Support/SaveAndRestore.h>

#include <bit>

#include "autodiff/bits/fields.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

constexpr uint64_t any_bits = ~uint64_t{0};
constexpr int max_possible_bits_depth = 24;

uint64_t bits_of_type(const Type* type) { return any_bits >> (64 - bit_width(type)); }

/// From the lowest bit of `low` to the highest of `high`.
uint64_t span_of_bits(uint64_t low, uint64_t high) {
  return low && high ? (any_bits << std::countr_zero(low)) & (any_bits >> std::countl_zero(high)) : 0;
}

}  // namespace

uint64_t PossibleBits::of(const Value* value) {
  if (const uint64_t* found = known_.find(value)) return *found;
  if (depth_ == max_possible_bits_depth) return bits_of_type(value->type());
  llvm::SaveAndRestore<int> deeper(depth_, depth_ + 1);
  uint64_t bits = any_bits;
  if (auto* constant = dyn_cast<Constant>(value)) {
    bits = constant->parts().empty() ? constant->as_integer()
                                     : of_any({constant->parts().begin(), constant->parts().end()});
  } else if (value->is_argument()) {
    bits = of_parameter(*value);
  } else if (value->definition()) {
    bits = of_result(*value);
  }
  return known_[value] = bits & bits_of_type(value->type());
}

uint64_t PossibleBits::of_any(const Values& values) {
  uint64_t bits = 0;
  for (const Value* value : values) bits |= of(value);
  return bits;
}

uint64_t PossibleBits::of_parameter(const Value& parameter) {
  const Function& function = parameter.region()->function();
  if (parameter.region()->parent() || graph_.is_pinned(function)) return any_bits;
  uint64_t bits = 0;
  for (const Instruction* call : graph_.calls_to(function)) bits |= of(call->operand(parameter.index()));
  return bits;
}

uint64_t PossibleBits::of_result(const Value& result) {
  const Instruction& source = *result.definition();
  auto operand = [&](size_t index) { return of(source.operand(index)); };
  auto yielded_by = [&](Region& region) { return of(region.terminator().operand(result.index())); };
  auto is_negative = [&](size_t index) {
    const Type* type = source.operand(index)->type();
    return is_signed(type->scalar) && operand(index) >> (bit_width(type) - 1) != 0;
  };
  switch (source.op()) {
    case Op::And: return operand(0) & operand(1);
    case Op::Or:
    case Op::Xor:
    case Op::Splat:
    case Op::Swizzle:
    case Op::Construct: return of_any(source.operands());
    case Op::Extract:
    case Op::Detach: return operand(0);
    case Op::Select: return operand(1) | operand(2);
    case Op::PackHalf: return 0xffff;
    case Op::Add: {
      uint64_t both = operand(0) | operand(1);
      return operand(0) & operand(1) ? span_of_bits(both, both | both << 1) : both;
    }
    case Op::Mul:
      if (std::has_single_bit(operand(0)) || std::has_single_bit(operand(1))) return operand(0) * operand(1);
      return span_of_bits(operand(0) * operand(1), any_bits);
    case Op::Rem: return is_negative(0) || is_negative(1) ? any_bits : span_of_bits(1, operand(1) - 1);
    case Op::Shl:
    case Op::Shr: {
      std::optional<int64_t> count = constant_integer(source.operand(1));
      if (!count || (source.is(Op::Shr) && is_negative(0))) return any_bits;
      *count &= bit_width(source.type()) - 1;
      return source.is(Op::Shl) ? operand(0) << *count : operand(0) >> *count;
    }
    case Op::Convert:
      if (source.operand(0)->type()->is_bool()) return 1;
      return source.operand(0)->type()->is_float() || is_negative(0) ? any_bits : operand(0);
    case Op::If: return yielded_by(source.region(0)) | yielded_by(source.region(1));
    case Op::Call: return yielded_by(source.attributes.callee->body());
    default: return any_bits;
  }
}

}  // namespace ombre::autodiff
