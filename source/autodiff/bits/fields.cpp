#include "autodiff/bits/fields.h"

#include <bit>
#include <cmath>

namespace ombre::autodiff {

using namespace ir;

namespace {

constexpr int leading_bit_count = 2;
/// A field below so many bits of a mantissa is only noise in it, as the low half is beside a bfloat16.
constexpr int significant_mantissa_bits = 7;
/// A constant factor from this size up, if it overflows, mixes all bits. Only a hash does that to a float's bits.
constexpr uint64_t smallest_hash_factor = 1 << 12;
/// A fast `exp` scales a number up by this much or more, or adds a bias, and a fast `log` scales one down.
constexpr double smallest_enlargement = 1 << 9;
constexpr double smallest_bias = 127;
/// An integer that reaches fewer bits of a mantissa makes a step function.
constexpr int smooth_mantissa_bits = 4;
/// Of a count that is known only at run time.
constexpr int max_unknown_shift_bits = 3;

int exponent_width(FloatFormat format) {
  if (format == FloatFormat::F64) return 11;
  return format == FloatFormat::F16 || format == FloatFormat::F8 ? 5 : 8;
}

/// `count` bits from `highest` down, or those of them that exist.
uint64_t bits_down_from(int highest, int count) {
  uint64_t bits = 0;
  for (int bit = std::min(highest, 63); bit > highest - count && bit >= 0; --bit) bits |= uint64_t{1} << bit;
  return bits;
}

uint64_t all_bits(const Type* type) { return bits_down_from(bit_width(type) - 1, 64); }

const Constant* uniform_constant(const Value* value) {
  auto* constant = dyn_cast<Constant>(value);
  if (!constant || constant->parts().empty()) return constant;
  return llvm::is_splat(constant->parts()) ? constant->parts().front() : nullptr;
}

/// The size of a constant float, or else one.
double constant_size(const Value* value) {
  const Constant* constant = value->type()->is_float() ? uniform_constant(value) : nullptr;
  return constant && !constant->is_zero() ? std::abs(constant->as_real()) : 1;
}

bool is_enlarged(const Value* real, int depth = 6) {
  Instruction* source = real->definition();
  if (!source || depth == 0 || !(is_elementwise(source->op()) || source->is(Op::Call))) return false;
  Function* callee = source->attributes.callee;
  if (callee && is_enlarged(callee->body().terminator().operand(real->index()), depth - 1)) return true;
  return llvm::any_of(source->operands(), [&](const Value* operand) {
    double size = constant_size(operand);
    if (source->is(Op::Add) && size >= smallest_bias) return true;
    bool is_huge = size >= smallest_enlargement * smallest_bias || 1 / size >= smallest_enlargement * smallest_bias;
    return is_huge || (operand->type()->is_float() && is_enlarged(operand, depth - 1));
  });
}

/// Whether it is soon divided by a large constant, of at most `largest`.
bool is_scaled_down(const Value* real, double largest, int depth = 3) {
  return depth > 0 && llvm::any_of(real->uses(), [&](const Use* use) {
           const Instruction& user = *use->user();
           if (user.results().size() != 1 || !user.type()->is_float()) return false;
           auto shrinks = [&](const Value* operand) {
             double divisor = user.is(Op::Div) ? constant_size(operand) : 1 / constant_size(operand);
             return divisor >= smallest_enlargement && divisor <= largest;
           };
           return llvm::any_of(user.operands(), shrinks) || is_scaled_down(user.result(), largest, depth - 1);
         });
}

/// `x ^ (x >> n)` and its kin, but for the shift that spreads a sign.
bool is_xorshift(const Instruction& instruction) {
  auto shifts = [&](size_t shifted, size_t plain) {
    const Instruction* shift = instruction.operand(shifted)->definition();
    if (!shift || !(shift->is(Op::Shl) || shift->is(Op::Shr))) return false;
    const Constant* count = uniform_constant(shift->operand(1));
    if (count && count->as_integer() == bit_width(shift->type()) - 1) return false;
    const Instruction* mixed = defined_by(instruction.operand(plain), Op::Xor);
    return shift->operand(0) == instruction.operand(plain) ||
           (mixed && llvm::is_contained(mixed->operands(), shift->operand(0)));
  };
  return shifts(0, 1) || shifts(1, 0);
}

class FieldMoves {
 public:
  FieldMoves(const Instruction& instruction, size_t operand, BitField field, PossibleBits& possible)
      : instruction_(instruction),
        operand_(operand),
        field_(field),
        other_(instruction.operand_count() == 2 ? instruction.operand(1 - operand) : nullptr),
        other_bits_(other_ ? possible.of(other_) : 0) {}

  std::vector<FieldMove> find() {
    if (field_.format == FloatFormat::Rounded) return moves_of_rounded();
    switch (instruction_.op()) {
      case Op::Convert:
      case Op::Bitcast: add({field_}); break;
      case Op::Shl:
      case Op::Shr: shift(); break;
      case Op::And: mask(); break;
      case Op::Or: combine(); break;
      case Op::Xor: flip(); break;
      case Op::Add: offset(); break;
      case Op::Sub: operand_ == 0 ? offset() : add({damaged()}); break;
      case Op::Neg:
      case Op::Not:
      case Op::Abs:
      case Op::Min:
      case Op::Max: add({damaged()}); break;
      case Op::Mul: multiply(); break;
      case Op::Rem: remainder(); break;
      case Op::CountBits:
      case Op::HighestBit:
      case Op::LowestBit: break;
      default: add({smeared()});
    }
    return std::move(moves_);
  }

 private:
  BitField damaged() const { return {field_.format, field_.sign, false, field_.is_guess}; }
  BitField smeared() const { return {.is_guess = field_.is_guess}; }

  std::vector<FieldMove> moves_of_rounded() const {
    BitField moved = field_;
    bool by_constant = other_ && uniform_constant(other_);
    if (instruction_.is(Op::Shl) && by_constant && operand_ == 0) {
      moved = {field_.format, field_.sign + static_cast<int>(other_bits_ & 63)};
    } else if (instruction_.is(Op::Mul) && by_constant && std::has_single_bit(other_bits_)) {
      moved = {field_.format, field_.sign + std::countr_zero(other_bits_)};
    } else if (instruction_.is(Op::Add) || instruction_.is(Op::Sub)) {
      auto size = by_constant ? std::abs(static_cast<double>(uniform_constant(other_)->as_integer())) : 0;
      moved.is_guess &= size < smallest_enlargement * smallest_bias;
    } else if (!instruction_.is(Op::Convert) && !instruction_.is(Op::Bitcast) && !instruction_.is(Op::Min) &&
               !instruction_.is(Op::Max)) {
      return {};
    }
    return moved.sign < bit_width(instruction_.type()) ? std::vector<FieldMove>{{moved}} : std::vector<FieldMove>();
  }

  void add(FieldMove move) {
    if (move.to.format == FloatFormat::Smeared) return moves_.push_back({move.to});
    uint64_t kept = move.to.leading_bits() & all_bits(instruction_.type());
    move.to.is_intact &= std::popcount(kept) == leading_bit_count && move.to.sign < bit_width(instruction_.type());
    if (kept) moves_.push_back(move);
  }

  void shift_by(int distance, std::optional<int> condition = {}) {
    BitField moved = field_;
    if (moved.format != FloatFormat::Smeared) moved.sign += distance;
    add({moved, condition});
  }

  void shift() {
    if (operand_ != 0) return;
    int direction = instruction_.is(Op::Shl) ? 1 : -1;
    int counts = static_cast<int>(other_bits_) & (bit_width(instruction_.type()) - 1);
    if (uniform_constant(other_) || field_.format == FloatFormat::Smeared) return shift_by(direction * counts);
    if (std::popcount(static_cast<unsigned>(counts)) > max_unknown_shift_bits) return add({smeared()});
    for (int count = 0; count <= counts; ++count) {
      if ((count & counts) == count) shift_by(direction * count, count);
    }
  }

  void mask() {
    if (!(other_bits_ & field_.leading_bits())) return;
    if ((other_bits_ & field_.magnitude_bits()) != field_.magnitude_bits()) return add({damaged()});
    bool is_known = uniform_constant(other_) != nullptr;
    add({field_, {}, !is_known, !is_known || !(other_bits_ & field_.sign_bit())});
  }

  void combine() {
    bool overlaps = (other_bits_ & field_.magnitude_bits()) != 0;
    if (overlaps && uniform_constant(other_)) {
      if (~other_bits_ & field_.leading_bits()) add({damaged()});
      return;
    }
    add({field_, {}, overlaps, (other_bits_ & field_.sign_bit()) != 0});
  }

  void flip() {
    if (is_xorshift(instruction_)) return;
    if (other_bits_ & field_.magnitude_bits()) return add({damaged()});
    add({field_, {}, false, (other_bits_ & field_.sign_bit()) != 0});
  }

  /// A carry from below the magnitude is a rounding. What an `xor` gives may be noise that changes with the float.
  void offset() {
    if (!(other_bits_ & field_.magnitude_bits()))
      return add({field_, {}, false, (other_bits_ & field_.sign_bit()) != 0});
    bool is_followed = field_.is_intact && field_.format != FloatFormat::F8 && !defined_by(other_, Op::Xor);
    add(is_followed ? FieldMove{field_, {}, false, true, true} : FieldMove{damaged()});
  }

  void multiply() {
    if (uniform_constant(other_) && std::has_single_bit(other_bits_)) return shift_by(std::countr_zero(other_bits_));
    int width = bit_width(instruction_.type());
    int highest = field_.format == FloatFormat::Smeared ? width - 1 : field_.sign;
    bool overflows = highest + static_cast<int>(std::bit_width(other_bits_)) > width + significant_mantissa_bits;
    if (!isa<Constant>(other_) || other_bits_ < smallest_hash_factor || !overflows) add({smeared()});
  }

  void remainder() {
    bool leaves_only_noise = field_.format != FloatFormat::Smeared && other_bits_ < field_.leading_bits() / 4;
    if (operand_ != 0 || !leaves_only_noise) add({smeared()});
  }

  const Instruction& instruction_;
  size_t operand_;
  BitField field_;
  const Value* other_;
  uint64_t other_bits_;
  std::vector<FieldMove> moves_;
};

BitField whole_field(FloatFormat format, int width) { return {format, width - 1, true}; }

}  // namespace

uint64_t BitField::magnitude_bits() const {
  return format == FloatFormat::Smeared ? 0 : bits_down_from(sign - 1, exponent_width(format) + leading_bit_count);
}

uint64_t BitField::leading_bits() const {
  if (format == FloatFormat::Smeared || format == FloatFormat::Rounded) return ~uint64_t{0};
  return bits_down_from(sign - 1 - exponent_width(format), leading_bit_count);
}

uint64_t BitField::exponent_bits() const { return magnitude_bits() & ~leading_bits(); }

uint64_t BitField::sign_bit() const { return format == FloatFormat::Smeared ? 0 : bits_down_from(sign, 1); }

int bit_width(const Type* type) { return 8 * static_cast<int>(byte_size(type->innermost()->scalar)); }

FloatFormat format_of(ScalarKind kind) {
  return kind == ScalarKind::F16 ? FloatFormat::F16 : kind == ScalarKind::F64 ? FloatFormat::F64 : FloatFormat::F32;
}

std::optional<BitField> encoded_field(const Instruction& instruction) {
  if (instruction.results().size() != 1 || !instruction.type()->is_integer() || instruction.operand_count() == 0)
    return {};
  const Value* real = instruction.operand(instruction.operand_count() - 1);
  if (!real->type()->is_float()) return {};
  switch (instruction.op()) {
    case Op::Bitcast: return whole_field(format_of(real->type()->scalar), bit_width(real->type()));
    case Op::PackHalf: return whole_field(FloatFormat::F16, 16);
    case Op::Attach: return whole_field(FloatFormat::F8, 8);
    case Op::Convert: return BitField{FloatFormat::Rounded, 0, false, !is_enlarged(real)};
    default: return {};
  }
}

std::optional<BitField> decoded_field(const Instruction& instruction) {
  if (instruction.results().size() != 1 || !instruction.type()->is_float() || instruction.operand_count() == 0)
    return {};
  if (!instruction.operand(instruction.operand_count() - 1)->type()->is_integer()) return {};
  switch (instruction.op()) {
    case Op::Bitcast: return whole_field(format_of(instruction.type()->scalar), bit_width(instruction.type()));
    case Op::UnpackHalf: return whole_field(FloatFormat::F16, 16);
    case Op::Attach: return whole_field(FloatFormat::F8, 8);
    case Op::Convert: return BitField{};
    default: return {};
  }
}

Decoding decoding_of(const Instruction& instruction, BitField field) {
  // Only a fast `log` takes a float's bits as a smooth number. Otherwise they are an id, packed colours or a hash.
  if (instruction.is(Op::Convert)) {
    int width = field.format == FloatFormat::F64 ? 64 : field.format == FloatFormat::F16 ? 16 : 32;
    if (field.is_guess || field.format > FloatFormat::F64 || field.sign != width - 1) return Decoding::Ignores;
    // It divides by about the size of a mantissa. A hash is divided by the size of the whole word, or of three bytes.
    double mantissa = std::ldexp(1.0, field.sign - exponent_width(field.format));
    return is_scaled_down(instruction.result(), mantissa * (field.is_intact ? 16 : 1.5)) ? Decoding::Loses
                                                                                         : Decoding::Ignores;
  }
  BitField wanted = *decoded_field(instruction);
  if (field.format == FloatFormat::Rounded) {
    bool is_id = field.is_guess && wanted.format != FloatFormat::F16;
    bool is_smooth = field.sign + smooth_mantissa_bits <= wanted.sign - exponent_width(wanted.format);
    return is_smooth && !is_id ? Decoding::Loses : Decoding::Ignores;
  }
  field.is_guess = false;
  if (field == wanted) return Decoding::Keeps;
  uint64_t significant = bits_down_from(wanted.sign, 1 + exponent_width(wanted.format) + significant_mantissa_bits);
  return field.leading_bits() & significant ? Decoding::Loses : Decoding::Ignores;
}

bool only_moves_parts(const Instruction& instruction, size_t operand) {
  switch (instruction.op()) {
    case Op::Construct:
    case Op::Splat:
    case Op::Swizzle:
    case Op::Select:
    case Op::Lose: return true;
    case Op::Extract:
    case Op::WaveRead: return operand == 0;
    case Op::Insert: return operand <= 1;
    default: return false;
  }
}

std::vector<FieldMove> moves_of(const Instruction& instruction, size_t operand, BitField field,
                                PossibleBits& possible) {
  bool is_arithmetic = is_elementwise(instruction.op()) || instruction.is(Op::Sum) || instruction.has(Convergent);
  if (!is_arithmetic || instruction.is(Op::WaveRead) || instruction.has(GpuOnly)) return {};
  return FieldMoves(instruction, operand, field, possible).find();
}

}  // namespace ombre::autodiff
