// An integer may hold the bits of floats: after a bit cast, in a packed pair of halves, in a byte-address buffer. Each
// float that it may hold is one of its *fields*. This file says what one operation does to one field.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "autodiff/bits/possible_bits.h"
#include "ir/module.h"

namespace ombre::autodiff {

enum class FloatFormat : uint8_t {
  F32,
  F16,
  F64,
  F8,  ///< Either of the prelude's, which tells of them with `attach`.
  /// Only of a byte-address buffer. Its fields are the tops of floats.
  BFloat16,
  /// An integer rounded from a float, which a fast `exp` goes on to use as bits. `sign` is the position of its lowest
  /// bit.
  Rounded,
  /// Changed beyond following: any bit may vary smoothly.
  Smeared,
};

struct BitField {
  FloatFormat format = FloatFormat::Smeared;
  /// The position of its sign bit, which a shift may have moved out of the integer.
  int sign = 0;
  /// Whether it is still the same number, but for its sign and for rounding.
  bool is_intact = false;
  /// It comes from a byte-address buffer, so it is a float only if it is used as one. Or it is `Rounded`, and nothing
  /// has made it large enough to reach an exponent, so it may be an id that is kept in a float.
  bool is_guess = false;

  /// Its exponent and the first bits of its mantissa. While those stay as they are, it is intact.
  uint64_t magnitude_bits() const;
  /// The first bits of its mantissa. Without them, what is left is a step function or noise, and has no derivative.
  uint64_t leading_bits() const;
  uint64_t sign_bit() const;
  uint64_t exponent_bits() const;

  auto operator<=>(const BitField&) const = default;
};

using BitFields = std::vector<BitField>;

int bit_width(const ir::Type* type);
FloatFormat format_of(ScalarKind kind);

/// The field that `instruction` makes of a float operand, if it does so.
std::optional<BitField> encoded_field(const ir::Instruction& instruction);
/// The field that `instruction` turns into a float, if it does so.
std::optional<BitField> decoded_field(const ir::Instruction& instruction);

enum class Decoding : uint8_t { Ignores, Keeps, Loses };
/// What an instruction that makes a float from an integer does to the derivative of one field of that integer.
Decoding decoding_of(const ir::Instruction& instruction, BitField field);

/// One way in which a field of an operand becomes a field of the result.
struct FieldMove {
  BitField to;
  /// It does so only where the count of the shift is this.
  std::optional<int> shift;
  /// It does so only where the other operand of the `and` or the `or` leaves its magnitude as it is.
  bool is_masked = false;
  bool may_flip_sign = false;
  /// An addition may change its exponent, and so the size of a step in its mantissa.
  bool may_rescale = false;
};

/// Whether the op only moves or chooses among the parts of its operands, and so keeps all their fields.
bool only_moves_parts(const ir::Instruction& instruction, size_t operand);

/// For any other op from integers to an integer. There is no move where the field is cleared or hashed.
std::vector<FieldMove> moves_of(const ir::Instruction& instruction, size_t operand, BitField field,
                                PossibleBits& possible);

}  // namespace ombre::autodiff
